// Giving a report another body.
import type { Call } from '../core/call.js';
import { hasHooks } from '../core/policy.js';
import type { Report } from '../core/report.js';
import { isObject, shapeOf } from '../core/values.js';
import { aboutResponse, isResponse, protectBody } from '../http/response.js';
import { isStream, type Stream } from '../http/streams.js';

/** The same response with another body. The constructor alone would lose where it came from. */
function responseWith(response: Response, body: Stream): Response {
  const { status, statusText, headers, url, redirected, type } = response;
  // A fetch from a package has a class of its own, which takes its own kind of stream.
  const ResponseClass = response.constructor as new (body: Stream, init: ResponseInit) => Response;
  return Object.defineProperties(new ResponseClass(body, { status, headers }), {
    // The constructor refuses some reason phrases that servers send.
    statusText: { value: statusText },
    url: { value: url },
    redirected: { value: redirected },
    type: { value: type },
  });
}

/** The stream of an attempt's response, unless an interceptor has put something else in its place. */
export function streamOf({ response, stream }: Report): Stream | undefined {
  if (isResponse(response)) return isStream(response.body) ? response.body : undefined;
  return isStream(stream) && shapeOf<'data'>(response).data === stream ? stream : undefined;
}

/** The same report, with another stream for the hooks and the caller. */
export function withStream<Given extends Report>(report: Given, call: Call, stream: Stream): Given {
  const { response, delivered } = report;
  if (isResponse(response)) {
    return { ...report, ...aboutResponse(responseWith(response, stream), hasHooks(call.policy)) };
  }
  // The interceptors may have delivered axios's response, a copy of it, or the stream alone.
  for (const holder of [response, delivered?.result]) {
    if (isObject(holder) && Reflect.get(holder, 'data') === report.stream)
      Reflect.set(holder, 'data', stream);
  }
  return delivered?.result === report.stream ? { ...report, delivered: { result: stream } } : report;
}

/** The same report, with a response whose body the user's functions can read without using it up for the caller. */
export function withProtectedBody<Given extends Report>(report: Given): Given {
  const { response, beforeDelivery } = report;
  return isResponse(response) && !beforeDelivery
    ? { ...report, beforeDelivery: protectBody(response) }
    : report;
}
