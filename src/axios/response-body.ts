// What layers and the loop may do with the body of an axios response.
import type { Scope } from '../core/scope.js';
import { shapeOf } from '../core/values.js';
import { cutToSize, keepStartOf } from '../http/body/shelve.js';
import { isStream, isUnread } from '../http/body/streams.js';
import { readHeader } from '../http/headers.js';
import type { Download, HttpReport } from '../http/layer.js';
import type { ResponseHead } from './overrides.js';
import { readRawHeader, type Transport } from './transport.js';
import type { Config } from './types.js';

/** The caller may get this very response, so its body is replaced in place. */
export async function shelveBody(response: ResponseHead, scope: Scope): Promise<void> {
  const { data } = response;
  if (!isStream(data)) Reflect.set(response, 'data', cutToSize(data));
  else if (!data.locked) Reflect.set(response, 'data', await keepStartOf(data, scope));
}

interface Received {
  /** The body as the adapter gave it. */
  readonly body: unknown;
  readonly headers: unknown;
  readonly transport: Transport;
  readonly config: Config;
}

/** A stream can be swapped only if the interceptors have delivered it untouched, alone or in a response. */
export function downloadOf(report: HttpReport, received: Received): Download | undefined {
  const { body, headers, transport, config } = received;
  const result = report.delivered?.result;
  if (!isStream(body) || !isUnread(body)) return undefined;
  if (result !== body && shapeOf<'data'>(result).data !== body) return undefined;
  const { maxContentLength = -1 } = config;
  return {
    body,
    mostBytes: maxContentLength < 0 ? Infinity : maxContentLength,
    header: (name) => readRawHeader(transport, name) ?? readHeader(headers, name),
    withBody: (data) => ({
      ...report,
      delivered: { result: result === body ? data : Object.assign(shapeOf<'data'>(result), { data }) },
    }),
  };
}
