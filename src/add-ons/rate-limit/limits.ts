import { SECOND, type Clock } from '../../core/time.js';
import type { Limit } from './limit.js';

/** A key that limits nothing is dropped when it has been unused for this long, or sooner if there are many keys. */
const IDLE_TIME = 60 * SECOND;
const MANY_KEYS = 1000;
/** How many keys are looked at for each attempt. More than one, so that dropping outruns adding. */
const SWEEP_STEP = 2;

interface Entry {
  readonly limit: Limit;
  /** The attempts that are waiting for it, or are under way. */
  users: number;
  lastUsedAt: number;
}

/** The limits of one add-on, by key. A key is kept while it limits anything, however many there are. */
export class Limits {
  private readonly entries = new Map<unknown, Entry>();
  private sweep = this.entries.entries();

  constructor(
    private readonly clock: Clock,
    private readonly createLimit: (key: unknown) => Limit,
  ) {}

  /** A key's limit, which is kept at least until `release` is called. */
  acquire(key: unknown): { readonly limit: Limit; readonly release: () => void } {
    const entry = this.entries.get(key) ?? { limit: this.createLimit(key), users: 0, lastUsedAt: 0 };
    this.entries.set(key, entry);
    entry.users += 1;
    for (let step = 0; step < SWEEP_STEP; step += 1) this.dropNextIfIdle();
    const release = () => {
      entry.users -= 1;
      entry.lastUsedAt = this.clock.now();
    };
    return { limit: entry.limit, release };
  }

  private dropNextIfIdle(): void {
    const next = this.sweep.next();
    if (next.done) {
      this.sweep = this.entries.entries();
      return;
    }
    const [key, { limit, users, lastUsedAt }] = next.value;
    const unusedFor = this.clock.now() - lastUsedAt;
    const isOld = unusedFor >= IDLE_TIME || this.entries.size > MANY_KEYS;
    if (users === 0 && isOld && limit.isAtRest(unusedFor)) this.entries.delete(key);
  }
}
