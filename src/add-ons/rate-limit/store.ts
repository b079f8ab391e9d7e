import { readError } from '../../core/errors.js';
import { hasFailed, settle, type Outcome } from '../../core/outcome.js';
import type { Scope } from '../../core/scope.js';
import { Clock, SECOND } from '../../core/time.js';
import { isObject, shapeOf } from '../../core/values.js';
import { notify } from '../notify.js';
import type { Limiter } from './public-types.js';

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

/** The limiter's own message, for a node-redis client that it takes for ioredis, names only a missing function. */
function withAdvice(error: unknown): unknown {
  const { message } = readError(error);
  if (message.endsWith('rlflxIncr is not a function') && isObject(error)) {
    Reflect.set(error, 'message', `${message}; with node-redis, the limiter needs useRedisPackage: true`);
  }
  return error;
}

/** `block` would reset the quota of the key itself, so a pause has a key of its own. */
const pauseKey = (key: string) => `${key} paused`;

/** The store behind a limiter. When it fails, nothing waits for it and nothing fails because of it. */
export class Store {
  private readonly clock = new Clock();
  /** Set while the store is down: when it was last tried. */
  private lastTriedAt: number | undefined;

  private hasAnswered = false;
  private hasReportedOutage = false;

  constructor(
    private readonly limiter: Limiter,
    private readonly onError: ((error: unknown) => unknown) | undefined,
  ) {}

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

  /**
   * Asks for a place in the current window, and waits for `alongside` too. If there is no answer in time, the store
   * counts as down.
   */
  async claim(key: string, alongside: Promise<void>, call: Scope): Promise<Window | undefined> {
    const waiting = call.child(STORE_PATIENCE);
    const asking = Promise.all([settle(() => this.limiter.consume(key)), alongside]).then(
      ([answer]) => answer,
    );
    const { result, error } = await Promise.resolve(waiting.race(asking)).catch(
      (error: unknown): Outcome => ({ error }),
    );
    waiting.close();
    call.throwIfCancelled();

    // The limiter rejects with its answer when the window is full.
    const window = readWindow(result ?? error);
    if (window) {
      this.hasAnswered = true;
      this.hasReportedOutage = false;
      return window;
    }
    // This is how a limiter fails that was set up for another Redis client. It would never limit anything.
    if (!this.hasAnswered && readError(error).name === 'TypeError') throw withAdvice(error);
    this.lastTriedAt ??= this.clock.now();
    if (!this.hasReportedOutage) notify(this.onError, error);
    this.hasReportedOutage = true;
    return undefined;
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
}
