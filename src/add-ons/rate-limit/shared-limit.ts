import { RecentMap } from '../recent.js';
import type { Scope } from '../../core/scope.js';
import { SECOND } from '../../core/time.js';
import type { HttpCall, HttpReport } from '../../http/call.js';
import { resourceOf, routeOf } from '../places.js';
import { retriesLeft } from '../schedule.js';
import { Gate } from './gate.js';
import type { Limit } from './layer.js';
import { pauseFor } from './pause.js';

/** After a pause, attempts resume at this share of the last second's successes. */
const RESUME_SHARE = 0.9;
const SLOWEST_RATE = 4;
/** What a success adds to the rate: much while we are looking for the limit, and little just after finding it. */
const SEARCH_STEP = 1;
const CRUISE_STEP = 0.02;
/** After this long without a refusal, we look for the limit again. A key with no queue is no longer paced at all. */
const LIMIT_LIFETIME = 10 * SECOND;
/** A URL or route that is refused in this many rounds, while others succeed, has a limit of its own. */
const MOST_STRIKES = 3;

/** Counts the events of the last second. */
class RecentCount {
  private times: number[] = [];
  private expired = 0;

  add(now: number): void {
    this.times.push(now);
    while ((this.times[this.expired] ?? now) < now - SECOND) this.expired += 1;
    if (this.expired > this.times.length / 2) {
      this.times = this.times.slice(this.expired);
      this.expired = 0;
    }
  }

  since(time: number): number {
    return this.times.filter((at) => at >= time).length;
  }
}

/** One call's place in a shared limit. */
interface Place {
  /** The round in which its latest attempt was let through. A round lasts from one pause to the next. */
  round: number;
  goesFirst: boolean;
}

/** Finds the pace of a limit that we weren't told, for the calls that share one key. */
export class SharedLimit implements Limit {
  private readonly gate = new Gate(Infinity);
  private readonly places = new WeakMap<HttpCall, Place>();
  private readonly successes = new RecentCount();
  /** For a URL or a route, the rounds that it has ended since it last succeeded. */
  private readonly strikes = new RecentMap<string, Set<number>>();
  /** The retries that waiting calls have lost to the latest pauses. A success gives them back. */
  private readonly charges = new Map<HttpCall, number>();
  private round = 0;
  private hasSucceededThisRound = false;
  private pausesInARow = 0;
  /** The last pause came while calls were queueing, so the rate before it shows the limit and not the demand. */
  private knowsLimit = false;

  enter(call: HttpCall): Promise<void> | undefined {
    const { gate } = this;
    if (!gate.hasQueue && this.hasLimitExpired()) {
      gate.rate = Infinity;
      this.pausesInARow = 0;
    }
    const goesFirst = call.lastReport?.repeatAtOnce ?? this.places.get(call)?.goesFirst;
    const takePlace = () => void this.places.set(call, { round: this.round, goesFirst: false });
    const turn = gate.enter(call, {
      place: goesFirst ? 'front' : 'back',
      patience: this.patienceOf(call.scope),
    });
    if (!turn) takePlace();
    return turn?.then(takePlace);
  }

  isOutOfRetries(call: HttpCall): boolean {
    return retriesLeft(call) <= (this.charges.get(call) ?? 0);
  }

  learn(report: HttpReport, call: HttpCall): number | undefined {
    if (report.isRateLimited) return this.refused(report, call);
    if (report.status !== undefined && report.verdict !== 'transient') this.succeeded(report);
    return undefined;
  }

  /** Our pace is only a guess, so it must not cost a call its deadline. Calls that can't wait go spread over their time. */
  private patienceOf({ remaining }: Scope): number {
    const { pauseLeft } = this.gate;
    if (remaining === Infinity) return Infinity;
    return pauseLeft + Math.max(0, remaining - pauseLeft) * (0.1 + 0.7 * Math.random());
  }

  private succeeded({ target }: HttpReport): void {
    const { gate } = this;
    this.successes.add(gate.clock.now());
    if (this.strikes.size > 0)
      for (const name of [resourceOf(target), routeOf(target)]) this.strikes.delete(name);
    this.charges.clear();
    this.pausesInARow = 0;
    this.hasSucceededThisRound = true;
    if (gate.rate === Infinity) return;
    if (gate.pauseLeft > 0) gate.rate += RESUME_SHARE;
    else gate.rate += this.knowsLimit && !this.hasLimitExpired() ? CRUISE_STEP : SEARCH_STEP;
    gate.advance();
  }

  private refused(report: HttpReport, call: HttpCall): number | undefined {
    // An attempt that was already under way when a pause began tells us nothing new.
    const isNews = this.places.get(call)?.round === this.round;
    if (this.hasOwnLimit(report, isNews)) return undefined;
    const wait = pauseFor(report, call, this.pausesInARow);
    if (wait === undefined) return undefined;

    if (!isNews) {
      if (report.serverWait) this.gate.pause(report.serverWait);
      return this.gate.pauseLeft;
    }
    // A refused call opens the next round, so that no call is caught again and again. But after two rounds that
    // it has opened in vain it goes to the back, in case the server refuses that request alone.
    const wasInVain = this.pausesInARow > 0;
    this.places.set(call, { round: this.round, goesFirst: this.pausesInARow < 2 });
    this.startPause(wait);
    if (wasInVain) this.chargeWaitingCalls(wait);
    return wait;
  }

  private startPause(wait: number): void {
    const { gate } = this;
    if (this.hasSucceededThisRound || gate.rate === Infinity) {
      const lastSecond = this.successes.since(gate.clock.now() - SECOND);
      this.knowsLimit = gate.hasQueue && lastSecond > SLOWEST_RATE;
      gate.rate = Math.max(SLOWEST_RATE, RESUME_SHARE * lastSecond);
    }
    this.round += 1;
    this.pausesInARow += 1;
    this.hasSucceededThisRound = false;
    gate.pause(wait);
  }

  /**
   * Each waiting call would have been refused too, so each loses a retry. Without that, none would ever give up.
   * One that has none left makes its last attempt when this pause ends, in turn or not.
   */
  private chargeWaitingCalls(wait: number): void {
    for (const { call, wake } of this.gate.waiters) {
      if (this.isOutOfRetries(call)) {
        call.scope.onClose(this.gate.clock.after(wait, wake));
      } else {
        if (!this.charges.has(call)) call.scope.onClose(() => this.charges.delete(call));
        this.charges.set(call, (this.charges.get(call) ?? 0) + 1);
      }
    }
  }

  private hasOwnLimit({ target }: HttpReport, isNews: boolean): boolean {
    const counts = [resourceOf(target), routeOf(target)].map((name) => {
      if (!isNews || !this.hasSucceededThisRound) return this.strikes.get(name)?.size ?? 0;
      return this.strikes.use(name, () => new Set()).add(this.round).size;
    });
    return Math.max(...counts) >= MOST_STRIKES;
  }

  private hasLimitExpired(): boolean {
    return this.gate.clock.now() > this.gate.pausedUntil + LIMIT_LIFETIME;
  }
}
