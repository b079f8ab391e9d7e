import { badValue } from '../../core/options.js';
import { Clock } from '../../core/time.js';
import type { HttpCall, HttpReport, Plan, Send } from '../../http/call.js';
import { addOn, STAGES, type Layer } from '../layers.js';
import { askIdempotent, isSafeMethod } from '../../http/idempotency.js';
import type { AddOn } from '../../http/public-types.js';
import { healthLayer, type Health } from '../health.js';
import type { MirroringAddOn } from '../mirrors.js';
import { backoffBefore, retriesLeft } from '../schedule.js';
import { Base } from './base.js';
import { Itinerary } from './itinerary.js';
import { movedPlan } from './move.js';

const isRead = (method: string) => /^(GET|HEAD|OPTIONS|TRACE|QUERY)$/i.test(method);

/** Whether a request could be sent to another base, however this attempt ends. */
function canMoveOn(call: HttpCall): boolean {
  const { policy } = call;
  const { method } = call.target();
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

/** Whether an attempt says nothing against its base: it is a poll, a refused token, or an error of the application's. */
function staysOnBase({ verdict, status = 0, repeatAtOnce, isUnsent, stopReason }: HttpReport): boolean {
  if (isUnsent) return stopReason !== 'circuit-open';
  return repeatAtOnce === true || (verdict === 'success' && status < 400);
}

/** Takes the attempts of one call round the bases. */
class Tour {
  private readonly itinerary: Itinerary;
  /** The count of retries when the current round began. */
  private round = 0;
  private isUnderBase = false;

  constructor(
    private readonly bases: readonly Base[],
    private readonly call: HttpCall,
  ) {
    this.itinerary = new Itinerary(bases, call, () => canMoveOn(call));
  }

  async send(plan: Plan, next: Send): Promise<HttpReport> {
    const { itinerary, bases, call } = this;
    const place = locate(bases, plan.target.url);
    this.isUnderBase = place !== undefined;
    if (!place) return next(plan);

    if (this.round !== call.retriesUsed) itinerary.beginRound();
    this.round = call.retriesUsed;
    // A call that resumes a download begins with the report of the cut, and goes on where that was.
    if (!itinerary.current && call.lastReport?.target) {
      itinerary.current = locate(bases, call.lastReport.target.url)?.base;
      itinerary.staysOnce = true;
    }

    for (;;) {
      const base = itinerary.peek() ?? itinerary.current ?? place.base;
      itinerary.moveTo(base);
      const report = await next(movedPlan(plan, call, base.url, place.rest));
      if (report.stopReason === 'circuit-open') base.markCircuitOpen();
      itinerary.isPinned ||= mayHaveWritten(report);
      itinerary.staysOnce = staysOnBase(report);
      if (itinerary.isPinned || itinerary.staysOnce) return report;
      itinerary.noteWait(report.serverWait);
      // What a circuit breaker has refused was no attempt, so the loop needn't hear of it.
      if (!report.isUnsent || !itinerary.peek()) return this.planNextAttempt(report, base);
    }
  }

  record(health: Health): void {
    if (this.isUnderBase) this.itinerary.current?.record(health);
  }

  /** Tells the loop how to go on, if it finds the failure transient: at once if the round isn't over. */
  private planNextAttempt(report: HttpReport, base: Base): HttpReport {
    const { itinerary, bases, call } = this;
    const { stopReason, isRateLimited, delay } = report;
    if (isRateLimited && delay !== undefined) base.markPaused(delay);
    if (bases.every(({ hasOpenCircuit }) => hasOpenCircuit)) return report;

    const isSpent = retriesLeft(call) === 0 || stopReason === 'retries-exhausted';
    // The preferred base's 429 is waited out while it can be, since a backup is for outages and not for extra quota.
    if (isRateLimited && itinerary.hasOpenedRound && !isSpent && this.canWaitOut(report, base)) return report;

    // A circuit or a rate limit may have ended the call, or set its delay. That holds for one base only.
    const isAboutBase = stopReason === 'circuit-open' || stopReason === 'retries-exhausted';
    const onward = { ...report, stopReason: isAboutBase ? undefined : stopReason, delay: undefined };
    if (itinerary.peek()) return { ...onward, repeatAtOnce: true };
    return isSpent ? report : { ...onward, serverWait: itinerary.waitForRound() };
  }

  private canWaitOut(report: HttpReport, base: Base): boolean {
    const { call } = this;
    if (this.itinerary.isTooBusy(base)) return false;
    if (call.scope.remaining === Infinity) return true;
    const longestBackoff = backoffBefore(call.retriesUsed + 1, call, report, 1);
    return (report.delay ?? longestBackoff) < call.scope.remaining;
  }
}

function layersFor(bases: readonly Base[], call: HttpCall): Layer[] {
  const tour = new Tour(bases, call);
  return [
    { stage: STAGES.host, send: (plan, next) => tour.send(plan, next) },
    healthLayer(call, (health) => tour.record(health)),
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
    ...addOn('failover', (call) => layersFor(bases, call)),
    mirrors: bases.map(({ origin }) => origin),
  };
  return mirroring;
}
