// The forms of the `form-data` package. They are streams, which sending uses up.
import { asRecord } from '../core/values.js';

/** The parts that we use of such a form. */
interface NodeForm {
  constructor: new () => NodeForm;
  /** A header, a value and a footer for each part. Sending the form empties it. */
  _streams: unknown[];
  _released?: boolean;
  _boundary: string;
  getBoundary(): string;
  append(name: string, value: unknown, options: { header: unknown }): void;
}

const hasParts = (value: unknown): value is NodeForm =>
  Array.isArray(asRecord<keyof NodeForm>(value)._streams);

export const isNodeForm: (value: unknown) => boolean = hasParts;

const partsOf = ({ _streams }: NodeForm) =>
  Array.from({ length: _streams.length / 3 }, (_, part) => ({
    header: _streams[part * 3],
    value: _streams[part * 3 + 1],
  }));

/** Whether a value is a form of only strings and buffers, whose private fields show that it hasn't been sent. */
export const canCloneNodeForm = (form: unknown): boolean =>
  hasParts(form) &&
  form._released === false &&
  form.getBoundary() === form._boundary &&
  form._streams.length % 3 === 0 &&
  partsOf(form).every(({ value }) => typeof value === 'string' || ArrayBuffer.isView(value));

/** A copy, if the value is a form that can have one. `getBuffer()` would take quadratic time in the number of parts. */
export function cloneNodeForm(form: unknown): object | undefined {
  if (!hasParts(form) || !canCloneNodeForm(form)) return undefined;
  const copy = new form.constructor();
  copy._boundary = form.getBoundary();

  for (const { header, value } of partsOf(form)) copy.append('', value, { header });
  return copy;
}

/** The streams in a value, if it is a form. It wraps each of them, and keeps it as the wrapper's source. */
export const streamsInNodeForm = (form: object): unknown[] | undefined =>
  hasParts(form) ? form._streams.map((part) => asRecord<'source'>(part).source) : undefined;
