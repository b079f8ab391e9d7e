import { hasFailed, settle } from '../../core/outcome.js';
import type { Scope } from '../../core/scope.js';
import { Clock, SECOND } from '../../core/time.js';
import { shapeOf } from '../../core/values.js';
import type { Limiter } from '../public-types.js';

/** A store that takes longer than this to answer is taken to be down. It is tried again this often. */
const STORE_PATIENCE = SECOND;

/** The limiter's answer about one key. */
export interface Window {
  /** How many attempts have asked for a place in the current window, this one included. */
  readonly used: number;
  readonly timeLeft: number;
}

function readWindow(answer: unknown): Window | undefined {
  const { consumedPoints, msBeforeNext } = shapeOf<'consumedPoints' | 'msBeforeNext'>(answer);
  if (typeof consumedPoints !== 'number' || typeof msBeforeNext !== 'number') return undefined;
  return { used: consumedPoints, timeLeft: Math.max(0, msBeforeNext) };
}

/** `block` would reset the quota of the key itself, so a pause has a key of its own. */
const pauseKey = (key: string) => `${key} paused`;

/** The store behind a limiter. When it fails, nothing waits for it and nothing fails because of it. */
export class Store {
  private readonly clock = new Clock();
  /** Set while the store is down: when it was last tried. */
  private lastTriedAt: number | undefined;

  constructor(readonly limiter: Limiter) {}

  /** Whether the store is up. If it isn't, this tries it again now and then, in the background. */
  checkHealth(key: string): boolean {
    if (this.lastTriedAt === undefined) return true;
    if (this.clock.now() - this.lastTriedAt >= STORE_PATIENCE) {
      this.lastTriedAt = this.clock.now();
      void this.readPause(key).then((left) => {
        if (left !== undefined) this.lastTriedAt = undefined;
      });
    }
    return false;
  }

  /** Asks for a place in the current window. The limiter rejects with its answer when the window is full. */
  async claim(key: string): Promise<Window | undefined> {
    const { result, error } = await settle(() => this.limiter.consume(key));
    return readWindow(result ?? error);
  }

  /** What is left of the fleet's pause; `undefined` if the store fails. */
  async readPause(key: string): Promise<number | undefined> {
    const outcome = await settle(() => this.limiter.get(pauseKey(key)));
    return hasFailed(outcome) ? undefined : (readWindow(outcome.result)?.timeLeft ?? 0);
  }

  /** `block` rounds down to seconds, never ends at 0, and would shorten a longer pause. */
  async sharePause(key: string, wait: number): Promise<void> {
    if (wait <= 0 || this.lastTriedAt !== undefined) return;
    const endsAt = this.clock.now() + wait;
    const pauseLeft = await this.readPause(key);
    const waitLeft = endsAt - this.clock.now();
    if (pauseLeft !== undefined && waitLeft > pauseLeft)
      await settle(() => this.limiter.block(pauseKey(key), Math.ceil(waitLeft / SECOND)));
  }

  /** Awaits the store's answer for a call. If there is none in time, the store counts as down. */
  async answerFor<Answer>(asking: Promise<Answer | undefined>, call: Scope): Promise<Answer | undefined> {
    const waiting = call.child(STORE_PATIENCE);
    let answer: Answer | undefined;
    try {
      answer = await waiting.race(asking);
    } catch {
      call.throwIfCancelled();
    } finally {
      waiting.close();
    }
    if (answer === undefined) this.lastTriedAt ??= this.clock.now();
    return answer;
  }
}
