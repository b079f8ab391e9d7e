import { hasFailed, stopReasonOf } from '../core/attempt-result.js';
import { codeOf } from '../core/errors.js';
import { readOptions, setUpError, type Rule } from '../core/options.js';
import { asRecord, isFunction } from '../core/values.js';
import type { HttpCall, PendingRequest, Send } from '../http/call.js';
import type { HttpResult, Target } from '../http/result.js';
import type { AddOn } from '../http/types.js';
import { publicUrlOf } from '../http/url.js';
import { addOn, ORDER } from './shared/middleware.js';
import { absoluteOriginOf, splitUrl } from './shared/url-keys.js';

type Attributes = Record<string, string | number>;

/** What `openTelemetry` needs of a span. */
interface SpanLike {
  setAttributes(attributes: Attributes): unknown;
  setStatus(status: { code: number }): unknown;
  end(): void;
}

/** The options of `openTelemetry`. Give either or both. */
export interface OpenTelemetryOptions {
  /** From `trace.getTracer()`. It gets a span for each attempt. */
  tracer?:
    | {
        startActiveSpan(name: string, options: { kind: number }, run: (span: SpanLike) => unknown): unknown;
      }
    | undefined;
  /** From `metrics.getMeter()`. It gets the counters of retries and of calls given up. */
  meter?:
    | {
        createCounter(
          name: string,
          options: { description: string; unit: string },
        ): { add(value: number, attributes: Attributes): void };
      }
    | undefined;
}

// The values of `SpanKind.CLIENT` and `SpanStatusCode.ERROR` in OpenTelemetry's API.
const CLIENT = 2;
const ERROR = 2;

/** The semantic conventions put any other method under `_OTHER`, to bound the number of names. */
const KNOWN_METHODS = /^(CONNECT|DELETE|GET|HEAD|OPTIONS|PATCH|POST|PUT|QUERY|TRACE)$/i;

const rules: Record<string, Rule> = {
  tracer: {
    accepts: (value) => isFunction(asRecord<'startActiveSpan'>(value).startActiveSpan),
    expected: 'from trace.getTracer()',
  },
  meter: {
    accepts: (value) => isFunction(asRecord<'createCounter'>(value).createCounter),
    expected: 'from metrics.getMeter()',
  },
};

/** The attributes that take few enough values for a counter. */
function serverAttributes({ method, url }: Target): Attributes {
  const [, scheme, address, port] =
    /^(\w+):\/\/\[?(.+?)\]?(?::(\d+))?$/.exec(absoluteOriginOf(publicUrlOf(url))) ?? [];
  return {
    'http.request.method': KNOWN_METHODS.test(method) ? method.toUpperCase() : '_OTHER',
    ...(address && {
      'server.address': address,
      'server.port': Number(port ?? (scheme === 'https' ? 443 : 80)),
    }),
  };
}

const requestAttributes = (target: Target): Attributes => ({
  ...serverAttributes(target),
  'url.full': absoluteOriginOf(publicUrlOf(target.url)) + splitUrl(publicUrlOf(target.url)).rest,
});

/** A short name for what went wrong, if anything did. An error's message may quote a URL, so it is never used. */
function errorTypeOf(result: HttpResult): string | undefined {
  const { status = 0, code, outcome } = result;
  if (status >= 400) return String(status);
  // axios rejects a 304, and a request that its caller aborts. Neither is an error to the conventions.
  if (status >= 300 || stopReasonOf(result) === 'aborted') return undefined;
  return hasFailed(outcome) ? (code ?? '_OTHER') : undefined;
}

function markFailed(span: SpanLike, errorType: string): void {
  span.setAttributes({ 'error.type': errorType });
  span.setStatus({ code: ERROR });
}

async function sendInSpan(
  span: SpanLike,
  call: HttpCall,
  pending: PendingRequest,
  next: Send,
): Promise<HttpResult> {
  try {
    const result = await next(pending);
    const { target, status } = result;
    span.setAttributes({
      ...requestAttributes(target),
      ...(status && { 'http.response.status_code': status }),
    });
    const errorType = errorTypeOf(result);
    if (errorType) markFailed(span, errorType);
    return result;
  } catch (error) {
    if (call.scope.cancellation?.reason !== 'aborted') markFailed(span, codeOf(error) ?? '_OTHER');
    throw error;
  } finally {
    span.end();
  }
}

function sendTraced(
  tracer: NonNullable<OpenTelemetryOptions['tracer']>,
  call: HttpCall,
  pending: PendingRequest,
  next: Send,
): Promise<HttpResult> {
  const { method } = pending.target;
  const name = KNOWN_METHODS.test(method) ? method.toUpperCase() : 'HTTP';
  // Unlike the call's own count, this goes on through a download that is resumed.
  const resendCount = call.record.attempts;
  const resends = resendCount > 0 && { 'http.request.resend_count': resendCount };
  // axios keeps a method in lower case, and sends it in capitals.
  const sentMethod = call.entryPoint.name === 'axios' ? method.toUpperCase() : method;
  const original = name === 'HTTP' && { 'http.request.method_original': sentMethod };
  const options = {
    kind: CLIENT,
    attributes: { ...requestAttributes(pending.target), ...resends, ...original },
  };
  // It returns what its callback returns.
  return tracer.startActiveSpan(name, options, (span) =>
    sendInSpan(span, call, pending, next),
  ) as Promise<HttpResult>;
}

/**
 * Reports each attempt as a client span, and counts retries and the calls that are given up.
 * @example
 * attachRetry(api, { use: [openTelemetry({ tracer: trace.getTracer('shop'), meter: metrics.getMeter('shop') })] });
 */
export function openTelemetry(options: OpenTelemetryOptions): AddOn {
  const { tracer, meter } = readOptions<OpenTelemetryOptions>({}, options, rules);
  if (!tracer && !meter) throw setUpError('openTelemetry needs a tracer, a meter or both');
  const retries = meter?.createCounter('http.client.retries', {
    description: 'Attempts that were repeated',
    unit: '{retry}',
  });
  const giveUps = meter?.createCounter('http.client.give_ups', {
    description: 'Calls that ended without success',
    unit: '{call}',
  });

  return addOn('openTelemetry', (call) => {
    const count = (counter: typeof retries, reason: string) => {
      counter?.add(1, { ...serverAttributes(call.lastResult?.target ?? call.target()), reason });
    };
    call.scope.onClose(() => {
      if (call.hasGivenUp) count(giveUps, String(call.record.state.stopReason));
    });
    const send = (pending: PendingRequest, next: Send) => {
      const retried = call.lastResult;
      if (retried) count(retries, retried.code ?? String(retried.status));
      return tracer ? sendTraced(tracer, call, pending, next) : next(pending);
    };
    return [{ order: ORDER.telemetry, send }];
  });
}
