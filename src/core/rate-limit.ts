import type { Cutoff } from './cutoff.js';
import { badValue } from './options.js';
import { Queue } from './queue.js';
import { remember } from './recent.js';
import type { Report } from './report.js';
import { after, now, type Stop } from './time.js';

/** One more attempt may be in flight for every so many answers, so a new limit catches only that share. */
const ANSWERS_PER_SLOT = 4;
/** The attempts allowed in flight also double with each such period, so one that hangs blocks nobody. */
const DOUBLING_PERIOD = 1000;
/** By then the doubling has lifted every restriction. */
const FORGET_AFTER = 20 * DOUBLING_PERIOD;

/** The attempts let through between one pause and the next. */
interface Round {
  inFlight: number;
  answers: number;
}

/** Pauses the calls that share one key, and resumes them gradually. */
class Gate {
  until = 0;
  round: Round = { inFlight: 0, answers: 0 };
  readonly queue = new Queue();
  /** How many answers the last round got before it met the limit. */
  #lastAnswers = 0;
  #stopTimer: Stop | undefined;

  pause(wait: number): void {
    if (now() >= this.until) {
      this.#lastAnswers = this.round.answers;
      this.round = { inFlight: 0, answers: 0 };
    }
    this.until = Math.max(this.until, now() + wait);
  }

  /** `open` is the time since the pause ended. */
  hasRoom(open = now() - this.until): boolean {
    const earned = Math.max(this.round.answers, this.#lastAnswers) / ANSWERS_PER_SLOT;
    return open >= 0 && this.round.inFlight < Math.max(earned, 2 ** Math.floor(open / DOUBLING_PERIOD));
  }

  /** Lets through the calls that there is room for. It keeps a timer while some are left, and only then. */
  advance(): void {
    const open = now() - this.until;
    while (!this.queue.isEmpty && this.hasRoom(open)) this.queue.wakeFirst();
    this.#stopTimer?.();
    if (this.queue.isEmpty) return;
    this.#stopTimer = after(
      open < 0 ? -open : DOUBLING_PERIOD - (open % DOUBLING_PERIOD),
      this.advance.bind(this),
    );
  }
}

/** The keys that have met a rate limit lately. */
export type Gates = Map<unknown, Gate>;

/** Two arrays or promises are never the same key, so they would share nothing. */
function checkKey(key: unknown): unknown {
  if (typeof key === 'object' && key) throw badValue('shareRateLimit()', 'a string or a number', key);
  return key;
}

/** One call's dealings with the gate of its key. */
export class Pacer {
  readonly #gates: Gates;
  readonly #longestPause: number;
  #key: unknown;
  #gate: Gate | undefined;
  #round: Round | undefined;
  #goesFirst = false;

  constructor(gates: Gates, key: unknown, longestPause: number) {
    this.#gates = gates;
    this.#key = checkKey(key);
    this.#longestPause = longestPause;
  }

  /** For an attempt that was admitted, and has since turned out to have this key. */
  readmit(cutoff: Cutoff, key: unknown): Promise<void> | undefined {
    if (key === this.#key) return undefined;
    this.leave();
    this.#key = checkKey(key);
    this.#gate = undefined;
    return this.admit(cutoff);
  }

  /** Before an attempt: a promise for its turn, or nothing if it may go now. */
  admit(cutoff: Cutoff): Promise<void> | undefined {
    // A call that paused a key still waits, even if other keys have pushed that one out of memory.
    const gate = (this.#gate = this.#gates.get(this.#key) ?? this.#gate);
    if (!gate) return undefined;
    if (now() - gate.until > FORGET_AFTER) this.#gates.delete(this.#key);
    const enter = () => {
      this.#round = gate.round;
      gate.round.inFlight += 1;
    };
    if (gate.queue.isEmpty && gate.hasRoom()) {
      enter();
      return undefined;
    }
    const turn = cutoff.wait((done) => {
      const leave = gate.queue.join(() => {
        enter();
        done();
      }, this.#goesFirst);
      return () => {
        leave();
        if (gate.queue.isEmpty) gate.advance();
      };
    });
    // Not inside `wait`, where it could call back at once.
    gate.advance();
    return turn;
  }

  /** After an attempt: if it met a rate limit, pauses the key and tells for how long. */
  answered({ rateLimited, serverWait = 0 }: Report, backoff: () => number): number | undefined {
    const wait = rateLimited ? (serverWait > 0 ? serverWait : backoff()) : Infinity;
    const pauses = rateLimited && wait <= this.#longestPause;
    if (pauses) {
      // A call caught at the end of a round opens the next, so that no call is caught again and again.
      // One that opened a round in vain goes to the back, so that it doesn't spend every retry on probing.
      this.#goesFirst = !!this.#round?.answers;
      this.#gate = remember(this.#gates, this.#key, this.#gates.get(this.#key) ?? new Gate());
      this.#gate.pause(wait);
    } else if (this.#round) {
      this.#round.answers += 1;
    }
    this.leave();
    return pauses ? wait : undefined;
  }

  /** Gives up the call's place among the attempts in flight, if it has one. */
  leave(): void {
    if (this.#round) this.#round.inFlight -= 1;
    this.#round = undefined;
    this.#gate?.advance();
  }
}
