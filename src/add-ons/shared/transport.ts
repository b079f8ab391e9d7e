// What add-ons need to know of the two HTTP entry points, and of the transports under axios.
import type { AxiosInstance } from 'axios';
import type { AxiosCallContext } from '../../axios/attempt.js';
import { watchedOf } from '../../axios/fetch-adapter.js';
import type { AttemptResult } from '../../core/attempt-result.js';
import { asRecord, asString, getProperty } from '../../core/values.js';
import type { HttpCall } from '../../http/call.js';
import { readHeader } from '../../http/headers.js';
import { isResponse } from '../../http/response.js';
import { nodeRequestOf, redirectsOf } from '../../node/request.js';

/** Only a call of `attachRetry` has one. */
const contextOf = (call: HttpCall) => getProperty(call, 'context') as AxiosCallContext | undefined;

/** The instance that a call goes through; `undefined` for a call of `wrapFetch`. */
export const axiosInstanceOf = (call: HttpCall): AxiosInstance | undefined => contextOf(call)?.instance;

/** Whether interceptors ran, and perhaps took time, between the making of a call and its first attempt. */
export const hasPerCallInterceptors = (call: HttpCall): boolean =>
  contextOf(call)?.interceptors.hasPerCall === true;

/** Makes a call's first attempt leave in the async context of its middleware. axios would send it in that of the caller. */
export const sendFromMiddleware = (call: HttpCall): void => contextOf(call)?.handOver?.decline();

/** The init that the caller gave to a call of `wrapFetch`. */
export const fetchInitOf = (call: HttpCall): unknown => asRecord<'init'>(asRecord<'saved'>(call).saved).init;

/** The URL that answered, if the transport shows that it may be another than was asked for. */
export function redirectOf({ response }: AttemptResult): string | undefined {
  const { request } = asRecord<'request'>(response);
  const fetched = isResponse(response) ? response : watchedOf(request)?.response;
  if (fetched) return fetched.redirected ? fetched.url : undefined;
  const nodeRequest = nodeRequestOf(request);
  if (nodeRequest) return redirectsOf(request) === 0 ? undefined : nodeRequest.res?.responseUrl;
  // axios-mock-adapter gives the URL that was asked for, which may be relative.
  const url = asString(asRecord<'responseURL'>(request).responseURL);
  return /^https?:/i.test(url) ? url : undefined;
}

/** A header as the server sent it. axios deletes `Content-Encoding` once it has set up the decoding. */
export function rawHeaderOf({ response }: AttemptResult, name: string): string {
  const { request, headers } = asRecord<'request' | 'headers'>(response);
  const raw = nodeRequestOf(request)?.res?.rawHeaders ?? [];
  const place = raw.findIndex((text, index) => index % 2 === 0 && text.toLowerCase() === name);
  return place < 0 ? readHeader(headers, name) : asString(raw[place + 1]).trim();
}
