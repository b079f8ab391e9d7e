import { backoff, spread } from './backoff.js';
import { ignore, type Cutoff } from './cutoff.js';
import { codeOf } from './errors.js';
import { field, type Policy } from './options.js';
import type { Pacer } from './rate-limit.js';
import { logLine, settle, unwrap, type Outcome, type Report } from './report.js';
import { after } from './time.js';
import type { RetryEvent, RetryState, StopReason } from './types.js';

/** How long `onRetry` has to start reading a response that is about to be discarded. */
const HOOK_PATIENCE = 1000;

/** What an entry point gives the loop. */
export interface Task {
  /** Makes one attempt and judges it. A rejection ends the call. */
  attempt(attempt: number, cutoff: Cutoff): Promise<Report>;
  /** The first attempt, if it has been made already. A call that succeeds at once can then skip the loop. */
  first?: Report | undefined;
  /** Kept up to date for the user to read. The loop counts for itself. */
  state?: RetryState;
  /** Added to every event. */
  config?: object;
  pacer?: Pacer | undefined;
  /** The error for a call that was cut, in place of the cutoff's own. */
  cutError?(cutoff: Cutoff): unknown;
}

/** The loop behind every entry point: one call, from its first attempt to its end. */
export class Call {
  readonly #task: Task;
  readonly #policy: Policy;
  readonly #cutoff: Cutoff;
  #attempt = 0;
  #label: string | undefined;
  /** The origin whose bucket paid for the attempt under way. */
  #payer: string | undefined;
  #lostNetwork = false;
  #offlineFor = 0;
  #gaveUp = false;

  constructor(task: Task, policy: Policy, cutoff: Cutoff) {
    this.#task = task;
    this.#policy = policy;
    this.#cutoff = cutoff;
  }

  async run(): Promise<unknown> {
    let next;
    try {
      while (typeof (next = await this.#step()) === 'number') {
        await this.#cutoff.sleep(next, this.#lostNetwork);
      }
    } catch (error) {
      next = await this.#fail(error);
    } finally {
      this.#cutoff.close();
      this.#task.pacer?.leave();
    }
    return unwrap(next);
  }

  /**
   * One attempt and the decision after it: the call's outcome, or the wait before the next attempt.
   * It returns before that wait, so that a waiting call doesn't keep its last response in memory.
   */
  async #step(): Promise<Outcome | number> {
    const report = await this.#send();
    try {
      const event = this.#event(report.outcome);
      const next = await this.#decide(report, event);
      if (typeof next === 'number') {
        report.release?.();
        return next;
      }
      if (next === 'aborted' || next === 'deadline') this.#giveUp(next, report, event).catch(ignore);
      else if (next) await this.#cutoff.race(this.#giveUp(next, report, event));
      report.restore?.();
      return report.delivered ?? report.outcome;
    } catch (error) {
      // A hook that rethrows the attempt's error delivers its response.
      if (error !== report.outcome.error) report.release?.();
      throw error;
    }
  }

  /** The four questions. The answer is a wait, a reason to stop, or nothing for a success. */
  async #decide(report: Report, event: RetryEvent): Promise<number | StopReason | undefined> {
    const policy = this.#policy;
    const { verdict, serverWait = 0 } = report;
    const pause = this.#task.pacer?.answered(report, () => backoff(policy, event, Math.random()));
    if (verdict === 'aborted') return verdict;

    const transient = await this.#isTransient(report, event);
    const polling = verdict === 'success' && (report.status ?? 0) < 300;
    const failed = verdict === 'transient' || (transient && !polling);
    const payer = this.#payer;
    if (policy.budget)
      policy.budget.record(payer ?? report.origin ?? '', this.#attempt, failed, payer !== undefined);

    if (!transient) return verdict === 'success' ? undefined : 'not-retryable';
    if (report.unsafe) return 'not-idempotent';
    if (report.replayable && !(await this.#cutoff.race(report.replayable()))) return 'body-not-replayable';
    if (this.#attempt > policy.retries) return 'retries-exhausted';
    if (serverWait > policy.maxRetryAfter) return 'retry-after-too-long';

    const least = pause ?? Math.max(backoff(policy, event, Math.random()), serverWait);
    const padded = pause ?? Math.max(least, spread(policy, serverWait, Math.random()));
    const delay = padded < this.#cutoff.remaining ? padded : least;
    if (delay >= this.#cutoff.remaining) return 'deadline';
    return this.#prepareRetry(report, event, delay, pause !== undefined, polling);
  }

  async #isTransient({ verdict, outcome }: Report, event: RetryEvent): Promise<boolean> {
    const { shouldRetry, shouldRetryResult } = this.#policy;
    if (verdict === 'final') return false;
    const override =
      shouldRetry && verdict !== 'success' ? await this.#cutoff.race(shouldRetry(event)) : undefined;
    return (
      override ??
      (verdict === 'transient' ||
        (!!shouldRetryResult &&
          'result' in outcome &&
          !!(await this.#cutoff.race(shouldRetryResult(outcome.result)))))
    );
  }

  /** Pays for the retry and announces it. The answer is what is left of the wait. */
  async #prepareRetry(report: Report, event: RetryEvent, delay: number, paced: boolean, free: boolean) {
    const cutoff = this.#cutoff;
    const { onRetry } = this.#policy;
    const { origin = '', status, code } = report;
    const budget = !paced && !free && this.#policy.budget;
    const token = budget ? budget.take(origin) : 'granted';
    if (token === 'refused') return 'budget';
    this.#payer = budget ? origin : undefined;
    this.#lostNetwork = !status && 'error' in report.outcome;

    if (onRetry) {
      const message = logLine(this.#attempt, report, `retrying in ${Math.round(delay)} ms`);
      const hook = onRetry({ ...event, delay, message });
      // A hook that stays pending may be waiting for the very socket that an unread response holds.
      const discarded = token === 'granted' && cutoff.remaining === Infinity;
      const stopTimer = after(discarded ? HOOK_PATIENCE : Infinity, () => report.release?.(true));
      await cutoff.race(hook).finally(stopTimer);
      if (delay >= cutoff.remaining) return 'deadline';
    }
    if (budget && token === 'later') {
      await cutoff.sleep(delay, this.#lostNetwork);
      if (!(await budget.queue(origin, cutoff))) return 'budget';
    }
    const entry: RetryState['history'][number] = { delay };
    if (status) entry.status = status;
    if (code) entry.code = code;
    this.#task.state?.history.push(entry);
    return paced || token === 'later' ? 0 : delay;
  }

  async #send(): Promise<Report> {
    const [task, cutoff] = [this.#task, this.#cutoff];
    let report = task.first;
    task.first = undefined;
    if (report) {
      this.#attempt = 1;
    } else {
      const allowance = this.#policy.waitForOnline - this.#offlineFor;
      if (allowance > 0 && field(field(globalThis, 'navigator'), 'onLine') === false) {
        const before = cutoff.elapsed;
        await cutoff.sleep(allowance, true);
        this.#offlineFor += cutoff.elapsed - before;
      }
      const turn = task.pacer?.admit(cutoff);
      if (turn) await turn;
      if (cutoff.isOver()) throw cutoff.error;

      this.#attempt += 1;
      if (task.state) task.state.attempts = this.#attempt;
      const attempt = task.attempt(this.#attempt, cutoff);
      try {
        report = await cutoff.race(attempt);
      } catch (error) {
        attempt.then((late) => late.release?.(), ignore);
        throw error;
      }
    }
    if (report.stayedUp) [this.#attempt, this.#offlineFor] = [1, 0];
    this.#label = report.label;
    return report;
  }

  /** Ends a call that was cut, or whose hook threw. */
  async #fail(thrown: unknown): Promise<Outcome> {
    const [task, cutoff] = [this.#task, this.#cutoff];
    const { reason } = cutoff;
    const error = reason ? (task.cutError?.(cutoff) ?? cutoff.error) : thrown;
    const report = { label: this.#label, code: codeOf(error) };
    const hook = this.#giveUp(reason ?? 'not-retryable', report, this.#event({ error }));
    if (reason) {
      hook.catch(ignore);
      return { error };
    }
    const waited = await settle(() => cutoff.race(hook));
    return 'error' in waited ? this.#fail(waited.error) : { error };
  }

  async #giveUp(reason: StopReason, report: Partial<Report>, event: RetryEvent): Promise<void> {
    const { onGiveUp } = this.#policy;
    if (this.#task.state) this.#task.state.stopReason = reason;
    if (this.#gaveUp) return;
    this.#gaveUp = true;
    await onGiveUp?.({ ...event, reason, message: logLine(this.#attempt, report, `giving up: ${reason}`) });
  }

  #event(outcome: Outcome): RetryEvent {
    const { config } = this.#task;
    return Object.assign(
      { attempt: this.#attempt, elapsed: this.#cutoff.elapsed },
      outcome,
      config && { config },
    );
  }
}
