import { hasFailed, settle, unwrap } from '../../core/attempt-result.js';
import { settleWithin, type CancelScope } from '../../core/cancel-scope.js';
import { readError } from '../../core/errors.js';
import { Clock, SECOND } from '../../core/time.js';
import { asRecord, isObject } from '../../core/values.js';
import { notify } from '../shared/middleware.js';
import type { Limiter } from './options.js';

/** A store that takes longer than this to answer is taken to be down. It is tried again this often. */
const STORE_TIMEOUT = SECOND;

/** The limiter's answer about one key. */
export interface FixedWindow {
  /** How many attempts have asked for a point of the current window, this one included. */
  readonly used: number;
  readonly timeLeft: number;
}

function readWindow(answer: unknown): FixedWindow | undefined {
  const { consumedPoints, msBeforeNext } = asRecord<'consumedPoints' | 'msBeforeNext'>(answer);
  if (typeof consumedPoints !== 'number' || typeof msBeforeNext !== 'number') return undefined;
  return { used: consumedPoints, timeLeft: Math.max(0, msBeforeNext) };
}

/** The limiter's own message, for a node-redis client that it takes for ioredis, names only a missing function. */
function withNodeRedisHint(error: unknown): unknown {
  const { message } = readError(error);
  if (message.endsWith('rlflxIncr is not a function') && isObject(error)) {
    Reflect.set(error, 'message', `${message}; with node-redis, the limiter needs useRedisPackage: true`);
  }
  return error;
}

/** `block` would reset the quota of the key itself, so a cool-down has a key of its own. */
const coolDownKey = (key: string) => `${key} paused`;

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
    if (this.clock.now() - this.lastTriedAt >= STORE_TIMEOUT) {
      this.lastTriedAt = this.clock.now();
      void this.readCoolDown(key).then((left) => {
        if (left !== undefined) this.lastTriedAt = undefined;
      });
    }
    return false;
  }

  /**
   * Asks for a point of the current window, and waits for `alongside` too. If there is no answer in time, the store
   * counts as down.
   */
  async consume(
    key: string,
    alongside: Promise<void> | undefined,
    call: CancelScope,
  ): Promise<FixedWindow | undefined> {
    const asking = Promise.all([settle(() => this.limiter.consume(key)), alongside]);
    const { value, error } = await settleWithin(call, STORE_TIMEOUT, async () => unwrap((await asking)[0]));

    // The limiter rejects with its answer when the window is full.
    const window = readWindow(value ?? error);
    if (window) {
      this.hasAnswered = true;
      this.hasReportedOutage = false;
      return window;
    }
    // This is how a limiter fails that was set up for another Redis client. It would never limit anything.
    if (!this.hasAnswered && readError(error).name === 'TypeError') throw withNodeRedisHint(error);
    this.lastTriedAt ??= this.clock.now();
    if (!this.hasReportedOutage) notify(this.onError, error);
    this.hasReportedOutage = true;
    return undefined;
  }

  /** What is left of the shared cool-down; `undefined` if the store fails. */
  async readCoolDown(key: string): Promise<number | undefined> {
    const outcome = await settle(() => this.limiter.get(coolDownKey(key)));
    return hasFailed(outcome) ? undefined : (readWindow(outcome.value)?.timeLeft ?? 0);
  }

  /** `block` rounds down to seconds, never ends at 0, and would shorten a longer cool-down. */
  async shareCoolDown(key: string, wait: number): Promise<void> {
    if (wait <= 0 || this.lastTriedAt !== undefined) return;
    const endsAt = this.clock.now() + wait;
    const coolDownLeft = await this.readCoolDown(key);
    const waitLeft = endsAt - this.clock.now();
    if (coolDownLeft !== undefined && waitLeft > coolDownLeft)
      await settle(() => this.limiter.block(coolDownKey(key), Math.ceil(waitLeft / SECOND)));
  }
}
