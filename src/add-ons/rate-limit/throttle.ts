import { repeatsAtOnce, stopWith } from '../../core/attempt-result.js';
import { backoffBefore, retriesLeft } from '../../core/backoff.js';
import type { CancelScope } from '../../core/cancel-scope.js';
import { waitSkipper } from '../../core/sleep.js';
import { SECOND, Timer, type Clock, type Dispose } from '../../core/time.js';
import { noop } from '../../core/values.js';
import type { HttpCall } from '../../http/call.js';
import { isRead } from '../../http/methods.js';
import type { HttpResult } from '../../http/result.js';
import { Queue, TIMER_SLACK, waitFor } from '../shared/queue.js';
import { CoolDown } from './cool-down.js';
import type { ConfiguredLimit } from './options.js';
import { Aimd, Gcra, WindowLog } from './rates.js';

/** After this many cool-downs in a row, the call that got the 429 is no longer the probe. The server may refuse it alone. */
const MAX_PROBES_BY_ONE_CALL = 2;
/** How much of the average response time a new response makes up. */
const AVERAGE_WEIGHT = 0.1;

/** One attempt, from when it asks a throttle to start until its response. */
export interface ThrottledAttempt {
  readonly call: HttpCall;
  /** The cool-down's `failedProbes` when the attempt joined the queue. */
  readonly failedProbesAtJoin: number;
  /** When it left the queue. */
  startedAt: number;
  /** It had lost all its retries by then, so a 429 to it ends the call. */
  isLast: boolean;
}

interface Waiter {
  readonly attempt: ThrottledAttempt;
  readonly wake: () => void;
  leaveQueue: Dispose;
}

/** Whether later calls may go before this one. That could reverse two writes to one URL, unless they are unordered POSTs. */
function mayBeReordered(call: HttpCall): boolean {
  const { method } = call.target();
  return isRead(method) || (/^post$/i.test(method) && !call.write);
}

/** Decides when each attempt of one key may start. It has one timer, and never scans its queues. */
export class Throttle {
  /** The attempts that are waiting for it, or are under way. */
  users = 0;
  /** Interceptors can hold up attempts that have started, and let them go together. This log counts them as they are sent. */
  readonly sentLog: WindowLog | undefined;
  protected readonly coolDown: CoolDown;
  /** No attempt starts before this time, for a reason other than a 429. */
  protected heldUntil = -Infinity;
  private readonly spacing: Gcra | undefined;
  /** GCRA alone would allow a burst on top of the limit. */
  private readonly startedLog: WindowLog | undefined;
  private readonly aimd = new Aimd();
  private readonly queue = new Queue<Waiter>();
  /** Calls that are close to their deadline, the latest first. They start only when `queue` is empty. */
  private readonly lateQueue = new Queue<Waiter>();
  private readonly timer: Timer;
  /** The scope of the call that goes first after this cool-down, until it is back from its wait. */
  private probe: CancelScope | undefined;
  private averageResponseTime: number | undefined;

  constructor(
    readonly clock: Clock,
    private readonly configured: ConfiguredLimit | undefined,
  ) {
    this.coolDown = new CoolDown(clock);
    this.timer = new Timer(clock, () => this.advance());
    this.spacing = configured && new Gcra((configured.limit * SECOND) / configured.per, configured.burst);
    this.startedLog = configured && new WindowLog(configured.per, configured.limit);
    this.sentLog = configured && new WindowLog(configured.per, configured.limit);
  }

  /** Whether a new throttle would behave the same, so that this one can be forgotten. */
  get isIdle(): boolean {
    const now = this.clock.now();
    const isLogEmpty = !this.sentLog?.countAt(now) && !this.startedLog?.countAt(now);
    return this.users === 0 && isLogEmpty && now >= this.allowedAt && this.coolDown.phase === 'expired';
  }

  createAttempt(call: HttpCall): ThrottledAttempt {
    return { call, failedProbesAtJoin: this.coolDown.failedProbes, startedAt: 0, isLast: false };
  }

  /** A promise for an attempt's start, or nothing if it may start now. */
  enter(attempt: ThrottledAttempt): Promise<void> | undefined {
    const { scope, lastResult } = attempt.call;
    if (!this.first && this.coolDown.phase === 'expired') {
      this.aimd.perSecond = Infinity;
      this.coolDown.inARow = 0;
    }
    const isProbe = scope === this.probe;
    if (isProbe) this.probe = undefined;
    // A replay, or a move from another server, has queued once already and is meant to need no wait.
    return this.join(attempt, isProbe || (lastResult && repeatsAtOnce(lastResult)) ? 'front' : 'back');
  }

  /** Learns from a response. After a 429, the result that it returns says to wait for the cool-down, and no longer. */
  learn(attempt: ThrottledAttempt, result: HttpResult, responseTime: number): HttpResult {
    if (!result.isRateLimited) {
      if (result.status !== undefined && result.kind !== 'transient') this.onSuccess(result, responseTime);
      return result;
    }
    if (waitSkipper()) return result;
    if (attempt.isLast) {
      const wouldBeRetried =
        result.kind === 'transient' && (result.isIdempotent === true || result.wasNotApplied);
      return wouldBeRetried ? { ...result, next: stopWith('retries-exhausted') } : result;
    }
    const delay = this.on429(attempt, result);
    if (delay === undefined || result.next) return result;
    return { ...result, next: { action: 'wait', delay, isCoolDown: true } };
  }

  protected join(attempt: ThrottledAttempt, place: 'front' | 'back'): Promise<void> | undefined {
    const now = this.clock.now();
    if (!this.first && now >= this.startTimeOf(attempt)) {
      this.start(attempt, now);
      return undefined;
    }
    const started = waitFor(attempt.call.scope, (wake) => {
      const waiter: Waiter = { attempt, wake, leaveQueue: noop };
      waiter.leaveQueue = this.queue.join(waiter, place);
      return () => {
        waiter.leaveQueue();
        this.setTimer();
      };
    });
    this.setTimer();
    return started;
  }

  /** Starts the attempts whose time has come. Call it after anything that changes those times. */
  protected advance(): void {
    const now = this.clock.now();
    for (let next = this.first; next && now >= this.startTimeOf(next.attempt); next = this.first) {
      // A configured limit has only so many starts, and one is wasted on a call that may not live to see its response.
      const isLate = this.configured && next === this.queue.first && now >= this.lateAt(next.attempt);
      if (isLate && mayBeReordered(next.attempt.call)) {
        next.leaveQueue();
        next.leaveQueue = this.lateQueue.join(next, 'front');
      } else {
        this.start(next.attempt, Math.max(this.startTimeOf(next.attempt), now - TIMER_SLACK));
        next.wake();
      }
    }
    this.setTimer();
  }

  /** Makes the cool-down last at least this much longer, because of a 429 to this process. */
  protected pause(wait: number): void {
    this.coolDown.extend(wait);
    this.advance();
  }

  private get first(): Waiter | undefined {
    return this.queue.first ?? this.lateQueue.first;
  }

  /** When the cool-down and the configured limit allow the next start. */
  private get allowedAt(): number {
    return Math.max(
      // The probe's own wait ends with the cool-down. It needs a moment to get back to the queue.
      this.coolDown.endsAt + (this.probe ? TIMER_SLACK : 0),
      this.heldUntil,
      this.spacing?.nextStartAt ?? -Infinity,
      this.startedLog?.nextStartAt ?? -Infinity,
    );
  }

  /** The learnt rate is only a guess, so it doesn't hold up a last attempt, or cost a call its deadline. */
  private startTimeOf(attempt: ThrottledAttempt): number {
    if (this.hasLostAllRetries(attempt)) return this.allowedAt;
    const lateAt = this.configured ? Infinity : this.lateAt(attempt);
    return Math.max(this.allowedAt, Math.min(this.aimd.nextStartAt, lateAt));
  }

  /** When a call will have only three average response times left, or a quarter of its deadline. */
  private lateAt({ call: { scope, policy } }: ThrottledAttempt): number {
    if (policy.deadline === Infinity) return Infinity;
    const timeNeeded = Math.max(3 * (this.averageResponseTime ?? 0), policy.deadline / 4);
    return this.clock.now() + scope.remaining - timeNeeded;
  }

  /**
   * When a probe gets a 429, each queued call would have got one too, so each loses a retry. Otherwise a queue would
   * never end under a limit that doesn't lift. A success gives those retries back.
   */
  private lostRetriesOf({ failedProbesAtJoin }: ThrottledAttempt): number {
    return this.coolDown.failedProbesSince(failedProbesAtJoin);
  }

  private hasLostAllRetries(attempt: ThrottledAttempt): boolean {
    return this.lostRetriesOf(attempt) >= Math.max(1, retriesLeft(attempt.call));
  }

  private start(attempt: ThrottledAttempt, at: number): void {
    attempt.startedAt = this.clock.now();
    attempt.isLast = this.hasLostAllRetries(attempt);
    this.probe = undefined;
    // An attempt that skips the learnt rate must not push back those that keep to it.
    if (at >= this.aimd.nextStartAt) this.aimd.recordStart(at);
    this.spacing?.recordStart(at);
    this.startedLog?.add(at);
  }

  /** There is a timer only while a call is queueing, so that an idle throttle doesn't keep the process alive. */
  private setTimer(): void {
    const next = this.first;
    this.timer.set(next ? this.startTimeOf(next.attempt) - this.clock.now() : Infinity);
  }

  private onSuccess({ target }: HttpResult, responseTime: number): void {
    const average = this.averageResponseTime ?? responseTime;
    this.averageResponseTime = average + AVERAGE_WEIGHT * (responseTime - average);
    this.coolDown.recordSuccess(target);
    this.aimd.increase(this.clock.now(), this.coolDown.phase);
    this.advance();
  }

  /** Starts or extends a cool-down, and returns its length; `undefined` if this 429 pauses nobody. */
  private on429(attempt: ThrottledAttempt, result: HttpResult): number | undefined {
    const { coolDown } = this;
    const { call } = attempt;
    const { target, retryAfter = 0 } = result;
    // A 429 to an attempt from before the last cool-down is one that we have already answered.
    const isNew = attempt.startedAt >= coolDown.endsAt;
    if (isNew) coolDown.count429(target);
    if (coolDown.hasOwnLimit(target) || retryAfter > call.policy.maxRetryAfter) return undefined;
    if (!isNew) {
      if (retryAfter > 0) this.pause(retryAfter);
      return coolDown.timeLeft;
    }

    const wait = this.coolDownLength(attempt, result);
    if (coolDown.inARow === 0) this.aimd.decrease(this.clock.now(), this.first !== undefined);
    coolDown.begin();
    // The call that got the 429 goes first after the cool-down. At the back of the queue it could be the one that meets the
    // limit each time, and lose all its retries.
    const isProbe = coolDown.inARow <= MAX_PROBES_BY_ONE_CALL && retriesLeft(call) > 0;
    this.probe = isProbe ? call.scope : undefined;
    this.pause(wait);
    return wait;
  }

  /**
   * Cool-downs in a row grow as the call's own backoff would: by default about 0.5, 1 and 2 s. A call that has used no retries
   * starts again at 0.5 s, as it would without us.
   */
  private coolDownLength(attempt: ThrottledAttempt, result: HttpResult): number {
    const { inARow } = this.coolDown;
    const { retryAfter = 0 } = result;
    if (retryAfter > 0 && inARow === 0) return retryAfter;
    const { call } = attempt;
    // If this was the call's last attempt, only other calls will wait, so the backoff starts again.
    const retriesGone = retriesLeft(call) > 0 ? call.retriesUsed + this.lostRetriesOf(attempt) : 0;
    return Math.max(retryAfter, backoffBefore(Math.min(inARow, retriesGone) + 1, call, result));
  }
}
