import { codeOf } from '../core/errors.js';
import { readOptions, type Rule } from '../core/options.js';
import { isFunction, shapeOf } from '../core/values.js';
import type { HttpCall, HttpHost, HttpReport, HttpRequest, LayerAddOn, Send } from '../http/layer.js';
import type { AddOn } from '../http/types.js';
import { absoluteOriginOf, splitUrl, type HttpTarget } from '../http/url.js';
import type { Attributes, OpenTelemetryOptions, SpanLike } from './types.js';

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
function serverAttributes({ method, publicUrl }: HttpTarget): Attributes {
  const [, scheme, address, port] =
    /^(\w+):\/\/\[?(.+?)\]?(?::(\d+))?$/.exec(absoluteOriginOf(publicUrl)) ?? [];
  return {
    'http.request.method': KNOWN_METHODS.test(method) ? method.toUpperCase() : '_OTHER',
    ...(address && {
      'server.address': address,
      'server.port': Number(port ?? (scheme === 'https' ? 443 : 80)),
    }),
  };
}

const requestAttributes = (target: HttpTarget): Attributes => ({
  ...serverAttributes(target),
  'url.full': absoluteOriginOf(target.publicUrl) + splitUrl(target.publicUrl).rest,
});

/** A short name for what went wrong, if anything did. An error's message may quote a URL, so it is never used. */
function errorTypeOf({ status = 0, code, outcome }: HttpReport): string | undefined {
  if (status >= 400) return String(status);
  return 'error' in outcome ? (code ?? '_OTHER') : undefined;
}

function markFailed(span: SpanLike, errorType: string): void {
  span.setAttributes({ 'error.type': errorType });
  span.setStatus({ code: ERROR });
}

async function sendInSpan(span: SpanLike, request: HttpRequest, next: Send): Promise<HttpReport> {
  try {
    const report = await next(request);
    const { target, status } = report;
    span.setAttributes({
      ...requestAttributes(target),
      ...(status && { 'http.response.status_code': status }),
    });
    const errorType = errorTypeOf(report);
    if (errorType) markFailed(span, errorType);
    return report;
  } catch (error) {
    markFailed(span, codeOf(error) ?? '_OTHER');
    throw error;
  } finally {
    span.end();
  }
}

/** `sendsOf` counts by host, since a download is resumed by further calls of the same host. */
function traced(
  tracer: NonNullable<OpenTelemetryOptions['tracer']>,
  sendsOf: WeakMap<HttpHost, number>,
  next: Send,
  call: HttpCall,
): Send {
  return (request) => {
    const { method } = request.target;
    const name = KNOWN_METHODS.test(method) ? method.toUpperCase() : 'HTTP';
    const resendCount = sendsOf.get(call.host) ?? 0;
    sendsOf.set(call.host, resendCount + 1);
    const resends = resendCount > 0 && { 'http.request.resend_count': resendCount };
    const options = { kind: CLIENT, attributes: { ...requestAttributes(request.target), ...resends } };
    // It returns what its callback returns.
    return tracer.startActiveSpan(name, options, (span) =>
      sendInSpan(span, request, next),
    ) as Promise<HttpReport>;
  };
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
  const sendsOf = new WeakMap<HttpHost, number>();

  const addOn: LayerAddOn = {
    name: 'openTelemetry',
    stage: 'telemetry',
    layer(next, call) {
      const count = (counter: typeof retries, reason: string) => {
        // The reports of an HTTP call all have such a target.
        const target = (call.lastTarget as HttpTarget | undefined) ?? call.host.nextRequest().target;
        counter?.add(1, { ...serverAttributes(target), reason });
      };
      call.observers.push({
        retried({ code, status }) {
          count(retries, code ?? String(status));
        },
        gaveUp(reason) {
          count(giveUps, reason);
        },
      });
      return tracer ? traced(tracer, sendsOf, next, call) : next;
    },
  };
  return addOn;
}
