import { Alarm } from '../../core/alarm.js';
import type { Target } from '../../core/report.js';
import { SECOND, type Clock, type Stop } from '../../core/time.js';
import type { HttpCall, HttpReport } from '../../http/call.js';
import { routeOf } from '../places.js';
import { TIMER_SLACK } from '../queue.js';
import { backoffBefore } from '../schedule.js';
import { AnswerTime } from './answer-time.js';
import { Gate, type Waiter } from './gate.js';
import { LearntPace } from './learnt-pace.js';
import { LostRetries } from './lost-retries.js';
import { Quota, Spacing } from './pace.js';
import { Strikes } from './strikes.js';

/** A limit that the user knows. */
export interface Ceiling {
  readonly limit: number;
  readonly per: number;
  readonly burst: number;
}

/** A call that can't wait for its turn goes between these shares of the time that it has left. */
const [EARLIEST_SHARE, LATEST_SHARE] = [0.1, 0.8];

/**
 * The limit of one key: a pace that is learnt from 429s, under any ceiling. A round lasts from one pause to the next.
 *
 * An attempt waits at the `gate`, before it is given its token and its signature. Those can take time, so under a
 * ceiling the `exit` spaces attempts again, and `sent` counts them at the very moment that they leave.
 */
export class Limit {
  readonly sent: Quota | undefined;
  protected readonly gate: Gate;
  protected readonly learnt = new LearntPace();
  protected readonly lostRetries: LostRetries;
  /** Holds the gate shut for a reason other than a 429. */
  protected readonly hold = { nextTurnAt: -Infinity };
  private readonly exit: Gate | undefined;
  private readonly strikes = new Strikes();
  /** For each call, the round in which its latest attempt was let through. */
  private readonly rounds = new WeakMap<HttpCall, number>();
  /** The call whose refusal ended the last round. The gate waits a moment for it, so that no call is caught again and again. */
  private opener: HttpCall | undefined;
  private round = 0;
  private hasSucceededThisRound = false;
  private pausesInARow = 0;
  private readonly answerTime = new AnswerTime();

  constructor(
    readonly clock: Clock,
    private readonly ceiling: Ceiling | undefined,
  ) {
    const spacing = () =>
      new Spacing(ceiling ? (ceiling.limit * SECOND) / ceiling.per : Infinity, ceiling?.burst);
    const quota = () => ceiling && new Quota(ceiling.limit, ceiling.per);
    // A turn is wasted on a call that would meet its deadline before its answer came.
    const isShortOfTime = ({ scope }: HttpCall) => scope.remaining < this.answerTime.safeAllowance;
    const openerIsDueAt = () => (this.opener ? this.learnt.pausedUntil + TIMER_SLACK : -Infinity);
    const forOpener = {
      get nextTurnAt() {
        return openerIsDueAt();
      },
    };
    const paces = [this.learnt, this.hold, forOpener, spacing(), quota() ?? []].flat();
    this.gate = new Gate(clock, paces, isShortOfTime);
    this.exit = ceiling && new Gate(clock, [spacing(), quota() ?? []].flat(), isShortOfTime);
    this.sent = quota();
    this.lostRetries = new LostRetries(clock, spacing().gap);
  }

  /** Whether a new limit would do the same, given that no call is using this one. */
  isAtRest(unusedFor: number): boolean {
    const now = this.clock.now();
    const hasRefilled = unusedFor >= (this.ceiling?.per ?? 0) && now >= this.gate.nextTurnAt;
    return hasRefilled && this.learnt.hasExpired(now);
  }

  /** A promise for an attempt's turn, or nothing if it may go now. */
  enter(call: HttpCall, target: Target): Promise<void> | undefined {
    const { gate, learnt } = this;
    if (!gate.hasQueue && learnt.hasExpired(this.clock.now())) {
      learnt.perSecond = Infinity;
      this.pausesInARow = 0;
    }
    const goesFirst = call === this.opener || call.lastReport?.repeatAtOnce;
    if (call === this.opener) this.opener = undefined;
    return this.queue(call, target, goesFirst ? 'front' : 'back');
  }

  /** The same, just before the attempt is sent. */
  leave(call: HttpCall, target: Target): Promise<void> | undefined {
    return this.exit?.enter({ call, target }, call.lastReport?.repeatAtOnce ? 'front' : 'back');
  }

  /** Learns from an attempt. If it met the limit, the report says to wait for the key's pause, and no longer. */
  learn(report: HttpReport, call: HttpCall, answerTime: number): HttpReport {
    this.lostRetries.endAttempt(call);
    if (!report.isRateLimited) {
      if (report.status !== undefined && report.verdict !== 'transient') this.succeeded(report, answerTime);
      return report;
    }
    const hasNoneLeft = this.lostRetries.hasNoneLeft(call);
    const delay = this.refused(report, call);
    if (delay === undefined) return report;
    const isRetriable =
      report.verdict === 'transient' && (report.isIdempotent === true || report.wasNotApplied);
    return { ...report, delay, ...(isRetriable && hasNoneLeft && { stopReason: 'retries-exhausted' }) };
  }

  protected queue(call: HttpCall, target: Target, place: 'front' | 'back'): Promise<void> | undefined {
    const turn = this.gate.enter({ call, target }, place, (waiter) => this.wakeBeforeDeadline(waiter));
    // An attempt that goes during a pause belongs to the round that is over.
    const noteRound = () => void this.rounds.set(call, this.pauseLeft > 0 ? this.round - 1 : this.round);
    if (!turn) noteRound();
    return turn?.then(noteRound);
  }

  protected get pauseLeft(): number {
    return Math.max(0, this.learnt.pausedUntil - this.clock.now());
  }

  /** Pauses the key because of a 429 to this process. A shorter pause never cuts a longer one short. */
  protected pause(wait: number): void {
    this.learnt.pausedUntil = Math.max(this.learnt.pausedUntil, this.clock.now() + wait);
    this.gate.advance();
  }

  /** Counts a pause that has just begun. */
  protected beginRound(wait: number): void {
    if (this.pausesInARow > 0) this.lostRetries.charge(this.gate.waiters, wait);
    this.round += 1;
    this.pausesInARow += 1;
    this.hasSucceededThisRound = false;
  }

  /** With no ceiling our pace is only a guess, so it must not cost a call its deadline. Such calls go spread over their time. */
  private wakeBeforeDeadline({ call: { scope }, wake }: Waiter): Stop {
    const alarm = new Alarm(this.clock, () => (this.pauseLeft > 0 ? alarm.set(this.pauseLeft) : wake()));
    if (!this.ceiling && scope.remaining < Infinity) {
      const share = EARLIEST_SHARE + (LATEST_SHARE - EARLIEST_SHARE) * Math.random();
      alarm.set(this.pauseLeft + Math.max(0, scope.remaining - this.pauseLeft) * share);
    }
    return () => alarm.set(Infinity);
  }

  private succeeded({ target }: HttpReport, answerTime: number): void {
    this.answerTime.add(answerTime);
    this.strikes.clear(target);
    this.lostRetries.giveBack();
    this.pausesInARow = 0;
    this.hasSucceededThisRound = true;
    this.learnt.speedUp(this.clock.now());
    this.gate.advance();
  }

  /** How long the key is paused after a 429; `undefined` if this one pauses nobody. */
  private refused(report: HttpReport, call: HttpCall): number | undefined {
    const { target, serverWait = 0 } = report;
    const { strikes, learnt, gate } = this;
    // An attempt that was already under way when a pause began tells us nothing new.
    const isNews = this.rounds.get(call) === this.round;
    if (isNews) strikes.noteRefusal(target, this.hasSucceededThisRound);
    if (strikes.hasOwnLimit(target) || serverWait > call.policy.maxRetryAfter) return undefined;
    if (!isNews) {
      if (serverWait > 0) this.pause(serverWait);
      return this.pauseLeft;
    }

    const wait = this.pauseFor(report, call);
    if (this.hasSucceededThisRound || learnt.perSecond === Infinity)
      learnt.slowDown(this.clock.now(), gate.hasQueue);
    // After two rounds in vain the call goes to the back, in case the server refuses that request alone.
    this.setOpener(this.pausesInARow < 2 ? call : undefined);
    this.beginRound(wait);
    this.pause(wait);
    // Another path goes before even the opener. Its success would show that the limit isn't on the whole key.
    const route = routeOf(target);
    gate.preferOnce = strikes.isOnTrial(target) ? undefined : (waiter) => routeOf(waiter.target) !== route;
    return wait;
  }

  /** Pauses in a row grow as the refused call's own backoff would. So they start again with a new call, as plain retries do. */
  private pauseFor(report: HttpReport, call: HttpCall): number {
    const { serverWait = 0 } = report;
    if (serverWait > 0 && this.pausesInARow === 0) return serverWait;
    const retriesGone = this.lostRetries.hasNoneLeft(call)
      ? 0
      : call.retriesUsed + this.lostRetries.countFor(call);
    return Math.max(serverWait, backoffBefore(Math.min(this.pausesInARow, retriesGone) + 1, call, report));
  }

  private setOpener(call: HttpCall | undefined): void {
    this.opener = call;
    call?.scope.onClose(() => {
      if (this.opener !== call) return;
      this.opener = undefined;
      this.gate.advance();
    });
  }
}
