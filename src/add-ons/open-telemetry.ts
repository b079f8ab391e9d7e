import { hasFailed } from '../core/outcome.js';
import { codeOf } from '../core/errors.js';
import { readOptions, type Rule } from '../core/options.js';
import type { Target } from '../core/report.js';
import { isFunction, shapeOf } from '../core/values.js';
import type { HttpCall, HttpReport, Plan, Send } from '../http/call.js';
import { addOn, STAGES } from './layers.js';
import type { AddOn } from '../http/public-types.js';
import { publicUrlOf } from '../http/url.js';
import { absoluteOriginOf, splitUrl } from './places.js';
import type { Attributes, OpenTelemetryOptions, SpanLike } from './public-types.js';
import { axiosInstanceOf, sendFromLayers } from './transport.js';

// The values of `SpanKind.CLIENT` and `SpanStatusCode.ERROR` in OpenTelemetry's API.
const CLIENT = 2;
const ERROR = 2;

/** The semantic conventions put any other method under `_OTHER`, to bound the number of names. */
const KNOWN_METHODS = /^(CONNECT|DELETE|GET|HEAD|OPTIONS|PATCH|POST|PUT|QUERY|TRACE)$/i;

const rules: Record<string, Rule> = {
  tracer: {
    accepts: (value) => isFunction(shapeOf<'startActiveSpan'>(value).startActiveSpan),
    expected: 'from trace.getTracer()',
  },
  meter: {
    accepts: (value) => isFunction(shapeOf<'createCounter'>(value).createCounter),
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
function errorTypeOf({ status = 0, code, outcome, stopReason }: HttpReport): string | undefined {
  if (status >= 400) return String(status);
  // axios rejects a 304, and a request that its caller aborts. Neither is an error to the conventions.
  if (status >= 300 || stopReason === 'aborted') return undefined;
  return hasFailed(outcome) ? (code ?? '_OTHER') : undefined;
}

function markFailed(span: SpanLike, errorType: string): void {
  span.setAttributes({ 'error.type': errorType });
  span.setStatus({ code: ERROR });
}

async function sendInSpan(span: SpanLike, call: HttpCall, plan: Plan, next: Send): Promise<HttpReport> {
  try {
    const report = await next(plan);
    const { target, status } = report;
    span.setAttributes({
      ...requestAttributes(target),
      ...(status && { 'http.response.status_code': status }),
    });
    const errorType = errorTypeOf(report);
    if (errorType) markFailed(span, errorType);
    return report;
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
  plan: Plan,
  next: Send,
): Promise<HttpReport> {
  const { method } = plan.target;
  const name = KNOWN_METHODS.test(method) ? method.toUpperCase() : 'HTTP';
  // Unlike the call's own count, this goes on through a download that is resumed.
  const resendCount = call.state.attempts;
  const resends = resendCount > 0 && { 'http.request.resend_count': resendCount };
  // axios keeps a method in lower case, and sends it in capitals.
  const sentMethod = axiosInstanceOf(call) ? method.toUpperCase() : method;
  const original = name === 'HTTP' && { 'http.request.method_original': sentMethod };
  sendFromLayers(call);
  const options = {
    kind: CLIENT,
    attributes: { ...requestAttributes(plan.target), ...resends, ...original },
  };
  // It returns what its callback returns.
  return tracer.startActiveSpan(name, options, (span) =>
    sendInSpan(span, call, plan, next),
  ) as Promise<HttpReport>;
}

/**
 * Reports each attempt as a client span, and counts retries and the calls that are given up.
 * @example
 * attachRetry(api, { use: [openTelemetry({ tracer: trace.getTracer('shop'), meter: metrics.getMeter('shop') })] });
 */
export function openTelemetry(options: OpenTelemetryOptions): AddOn {
  const { tracer, meter } = readOptions<OpenTelemetryOptions>({}, options, rules);
  if (!tracer && !meter) throw new TypeError('openTelemetry needs a tracer, a meter or both');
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
      counter?.add(1, { ...serverAttributes(call.lastReport?.target ?? call.target()), reason });
    };
    call.scope.onClose(() => {
      if (call.hasGivenUp) count(giveUps, String(call.state.stopReason));
    });
    const send = (plan: Plan, next: Send) => {
      const retried = call.lastReport;
      if (retried) count(retries, retried.code ?? String(retried.status));
      return tracer ? sendTraced(tracer, call, plan, next) : next(plan);
    };
    return [{ stage: STAGES.telemetry, send }];
  });
}
