import { badValue } from '../../core/options.js';
import { Clock } from '../../core/time.js';
import type { HttpCall, HttpReport, Plan, Send } from '../../http/call.js';
import { addOn, STAGES, type Layer } from '../layers.js';
import { askIdempotent, isSafeMethod } from '../../http/idempotency.js';
import type { AddOn } from '../../http/public-types.js';
import { healthIn, healthLayer } from '../health.js';
import type { MirroringAddOn } from '../mirrors.js';
import { Base } from './base.js';
import { Itinerary } from './itinerary.js';
import { movedPlan } from './move.js';

const isRead = (method: string) => /^(GET|HEAD|OPTIONS|TRACE|QUERY)$/i.test(method);

/** Whether a request could be sent to another base, however this attempt ends. */
function canMoveOn(request: Plan, call: HttpCall): boolean {
  const { policy } = call;
  const { method } = request.target;
  const isSafe =
    askIdempotent(policy, () => call.request()) ?? (isRead(method) && isSafeMethod(policy, method));
  return isSafe && call.hasReplayableBody();
}

/** Another host may not know the write's idempotency key, so only the user's word lets it move. */
const mayHaveWritten = ({ target, wasNotApplied, declaredIdempotent }: HttpReport) =>
  !isRead(target.method) && !wasNotApplied && declaredIdempotent !== true;

/** The base that a URL is under, and what follows it. Of two bases that fit, the longer one counts. */
function locate(bases: readonly Base[], url: string): { base: Base; rest: string } | undefined {
  const matches = bases.flatMap((base) => {
    const rest = base.restOf(url);
    return rest === undefined ? [] : [{ base, rest }];
  });
  return matches.sort((one, other) => one.rest.length - other.rest.length)[0];
}

function failoverLayers(bases: readonly Base[], call: HttpCall): Layer[] {
  const itinerary = new Itinerary(bases, call.scope.clock);
  let isUnderBase = false;

  /** Sends an attempt to the next base. If a breaker refuses that one, it goes straight on to another. */
  async function sendToNextBase(request: Plan, rest: string, next: Send): Promise<HttpReport | undefined> {
    const refused = new Set<Base>();
    // A call that has failed elsewhere has nothing to lose by a probe.
    const mayProbe = () => itinerary.current !== undefined || canMoveOn(request, call);
    let refusal: HttpReport | undefined;
    for (;;) {
      const base = itinerary.peek((candidate) => refused.has(candidate), mayProbe);
      if (!base) return refusal;
      itinerary.moveTo(base);
      const report = await next(movedPlan(request, call, base.url, rest));
      if (report.stopReason === 'circuit-open') base.markCircuitOpen();
      if (!report.isUnsent || report.stopReason !== 'circuit-open') return report;
      refused.add(base);
      refusal = report;
    }
  }

  /** Tells the loop how to go on after a failure: at once if there is a base left to try, and whatever one base's circuit says. */
  function planNextAttempt(report: HttpReport): HttpReport {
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

  async function send(request: Plan, next: Send): Promise<HttpReport> {
    // Only the loop's own report tells that a download was cut, after its headers had come through here.
    const retried = call.lastReport;
    if (retried?.target) {
      const isFirstCut = itinerary.current === undefined;
      itinerary.current ??= locate(bases, retried.target.url)?.base;
      if (isFirstCut || retried.code !== undefined) itinerary.staysOnce = isFirstCut;
    }
    const place = locate(bases, request.target.url);
    isUnderBase = place !== undefined;
    const report = place && (await sendToNextBase(request, place.rest, next));
    if (!report) return next(request);
    itinerary.isPinned ||= mayHaveWritten(report);
    itinerary.staysOnce = healthIn(report, call) !== 'failing';
    return itinerary.staysOnce ? report : planNextAttempt(report);
  }

  return [
    { stage: STAGES.host, send },
    healthLayer(call, (health) => {
      if (isUnderBase) itinerary.current?.record(health);
    }),
  ];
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

  const mirroring: MirroringAddOn = {
    ...addOn('failover', (call) => failoverLayers(bases, call)),
    mirrors: bases.map(({ origin }) => origin),
  };
  return mirroring;
}
