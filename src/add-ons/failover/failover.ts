import { badValue } from '../../core/options.js';
import { Clock } from '../../core/time.js';
import { askIdempotent, isSafeMethod } from '../../http/idempotency.js';
import type { HttpCall, HttpReport, HttpRequest, LayerAddOn, Send } from '../../http/layer.js';
import type { AddOn } from '../../http/types.js';
import { HttpTarget } from '../../http/url.js';
import { healthIn, recordingHealth } from '../health.js';
import { Base } from './base.js';
import { Itinerary } from './itinerary.js';

const isRead = (method: string) => /^(GET|HEAD|OPTIONS|TRACE|QUERY)$/i.test(method);

/** Whether a request could be sent to another base, however this attempt ends. */
function canMoveOn(request: HttpRequest, { policy }: HttpCall): boolean {
  const { method } = request.target;
  const isSafe =
    askIdempotent(policy, () => request.forUser()) ?? (isRead(method) && isSafeMethod(policy, method));
  return isSafe && request.canResendBody();
}

/** Another host may not know the write's idempotency key, so only the user's word lets it move. */
const mayHaveWritten = ({ target, wasSent, wasNotApplied, declaredIdempotent }: HttpReport) =>
  !isRead(target.method) && wasSent && !wasNotApplied && declaredIdempotent !== true;

/** The base that a URL is under, and what follows it. Of two bases that fit, the longer one counts. */
function locate(bases: readonly Base[], url: string): { base: Base; rest: string } | undefined {
  const matches = bases.flatMap((base) => {
    const rest = base.restOf(url);
    return rest === undefined ? [] : [{ base, rest }];
  });
  return matches.sort((one, other) => one.rest.length - other.rest.length)[0];
}

function failoverLayer(bases: readonly Base[], next: Send, call: HttpCall): Send {
  const itinerary = new Itinerary(bases, call.scope.clock);
  // Only the loop's own report tells that a download was cut, after its headers had come through here.
  call.observers.push({
    retried(retried) {
      // The reports of an HTTP call are all of this kind.
      const report = retried as HttpReport;
      itinerary.current ??= locate(bases, report.target.url)?.base;
      itinerary.staysOnce = report.healthy === true || healthIn(report, call) !== 'failing';
    },
  });

  /** Sends an attempt to the next base. If a breaker refuses that one, it goes straight on to another. */
  async function sendToNextBase(request: HttpRequest, rest: string): Promise<HttpReport | undefined> {
    const refused = new Set<Base>();
    // A call that has failed elsewhere has nothing to lose by a probe.
    const mayProbe = () => itinerary.current !== undefined || canMoveOn(request, call);
    let refusal: HttpReport | undefined;
    for (;;) {
      const base = itinerary.peek((candidate) => refused.has(candidate), mayProbe);
      if (!base) return refusal;
      itinerary.moveTo(base);
      const moved = {
        ...request,
        target: new HttpTarget(request.target.method, base.url + rest),
        base: base.url,
      };
      const report = await next(recordingHealth(moved, call, base.record.bind(base)));
      if (report.stopReason === 'circuit-open') base.markCircuitOpen();
      if (report.wasSent || report.stopReason !== 'circuit-open') return report;
      refused.add(base);
      refusal = report;
    }
  }

  /** Tells the loop how to go on after a failure: at once if there is a base left to try, and whatever one base's circuit says. */
  function planNextAttempt(report: HttpReport): HttpReport {
    itinerary.staysOnce = false;
    itinerary.noteWait(report.serverWait);
    const base = itinerary.peek(
      ({ hasOpenCircuit }) => hasOpenCircuit,
      () => true,
    );
    if (!base || base === itinerary.current) return report;
    const stopReason = report.stopReason === 'circuit-open' ? undefined : report.stopReason;
    return {
      ...report,
      stopReason,
      serverWait: itinerary.waitFor(base),
      repeatAtOnce: !itinerary.hasTried(base),
    };
  }

  return async (request) => {
    const place = locate(bases, request.target.url);
    const report = place && (await sendToNextBase(request, place.rest));
    if (!report) return next(request);
    itinerary.isPinned ||= mayHaveWritten(report);
    return healthIn(report, call) === 'failing' ? planNextAttempt(report) : report;
  };
}

/**
 * Sends a call to another base URL when one fails, and remembers which are down. The list is in order of preference.
 * @example attachRetry(api, { use: [failover(['https://eu.example.com/v1', 'https://us.example.com/v1'])] });
 */
export function failover(baseURLs: readonly (string | URL)[]): AddOn {
  if (!Array.isArray(baseURLs) || baseURLs.length === 0)
    throw badValue('baseURLs', 'an array of URLs', baseURLs);
  const clock = new Clock();
  const bases = baseURLs.map((url) => new Base(url, clock));

  const addOn: LayerAddOn = {
    name: 'failover',
    stage: 'host',
    mirrors: bases.map(({ origin }) => origin),
    layer: (next, call) => failoverLayer(bases, next, call),
  };
  return addOn;
}
