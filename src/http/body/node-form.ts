// The forms of the `form-data` package. They are streams, which sending uses up.
import { isFunction, shapeOf } from '../../core/values.js';
import { isStream } from './streams.js';

/** The parts that we use of such a form. */
export interface NodeForm {
  constructor: new () => NodeForm;
  /** A header, a value and a footer for each part. Sending the form empties it. */
  _streams: unknown[];
  _released: boolean;
  _boundary: string;
  getBoundary(): string;
  append(name: string, value: unknown, options: { header: unknown }): void;
}

export const isNodeForm = (value: unknown): value is NodeForm =>
  Array.isArray(shapeOf<keyof NodeForm>(value)._streams);

const partsOf = ({ _streams }: NodeForm) =>
  Array.from({ length: _streams.length / 3 }, (_, part) => ({
    header: _streams[part * 3],
    value: _streams[part * 3 + 1],
  }));

/** Whether a form is unsent, and has only strings and buffers. A function as a value makes a stream on demand. */
export const canCopyNodeForm = (form: NodeForm): boolean =>
  !form._released && !partsOf(form).some(({ value }) => isStream(value) || isFunction(value));

/** `getBuffer()` would do, but it copies every byte, and takes quadratic time in the number of parts. */
export function copyNodeForm(form: NodeForm): NodeForm {
  const copy = new form.constructor();
  copy._boundary = form.getBoundary();
  for (const { header, value } of partsOf(form)) copy.append('', value, { header });
  return copy;
}
