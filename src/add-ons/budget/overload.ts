import { SECOND } from '../../core/time.js';

/** The answers that came in one second. */
interface Tally {
  attempts: number;
  firstAttempts: number;
  successes: number;
  firstSuccesses: number;
}

/** A server that fails less often than this isn't overloaded. */
const LEAST_FAILURE_SHARE = 0.1;
/** Two seconds are worth comparing if one had this many times the attempts of the other. */
const LOAD_STEP = 1.25;
/** How many seconds are remembered. After that long under one load, more retries are let through as a test. */
const MEMORY = 6;
/** Extra attempts that succeed at under this share of the usual rate show overload, and over the next, its end. */
const OVERLOADED_RETURN = 0.25;
const RECOVERED_RETURN = 0.6;
/** How many standard deviations make a difference more than chance. */
const CERTAINTY = 3;
/** An overloaded server gets this many attempts for each success, so that it is never idle. */
const HEADROOM = 1.3;

const newTally = (): Tally => ({ attempts: 0, firstAttempts: 0, successes: 0, firstSuccesses: 0 });
const successShare = ({ successes, attempts }: Tally) => successes / attempts;

/** A server where only retries succeed is warming up for each request, as a cache does. Overload would spare some first attempts too. */
function mayShowOverload(tally: Tally): boolean {
  const onlyRetriesSucceed = tally.firstAttempts > 0 && tally.firstSuccesses === 0;
  return tally.successes > 0 && !onlyRetriesSucceed && successShare(tally) <= 1 - LEAST_FAILURE_SHARE;
}

/** What two seconds under different loads say about more attempts; `undefined` if it is too close to call. */
function showsOverload(one: Tally, other: Tally): boolean | undefined {
  const [quiet, busy] = one.attempts < other.attempts ? [one, other] : [other, one];
  const extraShare = (busy.successes - quiet.successes) / (busy.attempts - quiet.attempts);
  if (extraShare > RECOVERED_RETURN * successShare(quiet)) return false;

  const share = (busy.successes + quiet.successes) / (busy.attempts + quiet.attempts);
  const deviation = Math.sqrt(share * (1 - share) * (1 / busy.attempts + 1 / quiet.attempts));
  const isBeyondChance = successShare(quiet) - successShare(busy) > CERTAINTY * deviation;
  return isBeyondChance && extraShare < OVERLOADED_RETURN * successShare(quiet) ? true : undefined;
}

/**
 * Tells an overloaded server from a flaky one. Both fail a share of their requests. But a flaky server turns more
 * attempts into more successes, so holding retries back would lose calls, and an overloaded one doesn't.
 */
export class Overload {
  /** The latest seconds, the newest first, for as long as they all had enough failures to count. */
  private history: Tally[] = [];
  private current = newTally();
  private currentEndsAt = SECOND;
  private spare = Infinity;

  record(now: number, { failed, isFirstAttempt }: { failed: boolean; isFirstAttempt: boolean }): void {
    this.roll(now);
    this.current.attempts += 1;
    if (isFirstAttempt) this.current.firstAttempts += 1;
    if (!failed) this.current.successes += 1;
    if (!failed && isFirstAttempt) this.current.firstSuccesses += 1;
  }

  /** How many retries a second are of any use: `Infinity`, unless the server is overloaded. */
  spareRate(now: number): number {
    this.roll(now);
    return this.spare;
  }

  /** Closes the current second if it is over. */
  private roll(now: number): void {
    if (now < this.currentEndsAt) return;
    const last = this.current;
    const isRecent = now < this.currentEndsAt + SECOND;
    const counts = isRecent && mayShowOverload(last);
    this.spare = counts ? this.spareAfter(last) : Infinity;
    this.history = counts ? [last, ...this.history].slice(0, MEMORY) : [];
    this.current = newTally();
    this.currentEndsAt = now + SECOND;
  }

  private spareAfter(last: Tally): number {
    const other = this.history.find(
      ({ attempts }) => Math.max(attempts, last.attempts) >= LOAD_STEP * Math.min(attempts, last.attempts),
    );
    const wasOverloaded = this.spare < Infinity;
    if (!((other && showsOverload(other, last)) ?? wasOverloaded)) return Infinity;
    const wanted = other ? HEADROOM * last.successes : 2 * last.attempts;
    return Math.max(0, wanted - last.firstAttempts);
  }
}
