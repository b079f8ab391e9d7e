// Maps that forget their old keys, so that a long-lived client can't fill the heap.
import { Clock, SECOND } from '../../core/time.js';

const MAX_KEYS = 1000;

/** An LRU cache. It forgets its least recently used key once it has too many. It is for values that are safe to lose. */
export class LruMap<Key, Value> {
  private readonly entries = new Map<Key, Value>();

  get size(): number {
    return this.entries.size;
  }

  /** Reads a value without counting that as a use. */
  get(key: Key): Value | undefined {
    return this.entries.get(key);
  }

  /** The value of a key, which is made if there is none. */
  use(key: Key, create: () => Value): Value {
    const value = this.entries.get(key) ?? create();
    this.entries.delete(key);
    this.entries.set(key, value);
    if (this.entries.size > MAX_KEYS) {
      // The map isn't empty, so there is a first key.
      this.entries.delete(this.entries.keys().next().value as Key);
    }
    return value;
  }

  delete(key: Key): void {
    this.entries.delete(key);
  }
}

/** An `ExpiringMap` is swept when it has doubled, which keeps the time linear, or when this long has passed. */
const SWEEP_INTERVAL = 60 * SECOND;
const MIN_SWEEP_SIZE = 64;

/** A map that keeps every value until it has expired. It needs no timer, since adding to it sweeps it now and then. */
export class ExpiringMap<Key, Value> {
  private readonly entries = new Map<Key, Value>();
  private readonly clock = new Clock();
  private lastSweep = { size: 0, time: 0 };

  constructor(private readonly hasExpired: (value: Value) => boolean) {}

  /** The value of a key, unless that has expired. */
  get(key: Key): Value | undefined {
    const value = this.entries.get(key);
    return value === undefined || this.hasExpired(value) ? undefined : value;
  }

  /** The value of a key, which is made if there is none. It is for values that come back to life when they are used, so it
   * gives one that has expired too. */
  use(key: Key, create: () => Value): Value {
    const value = this.entries.get(key) ?? create();
    this.set(key, value);
    return value;
  }

  set(key: Key, value: Value): void {
    const { entries, lastSweep } = this;
    const time = this.clock.now();
    if (
      entries.size >= Math.max(MIN_SWEEP_SIZE, 2 * lastSweep.size) ||
      time - lastSweep.time >= SWEEP_INTERVAL
    ) {
      for (const [oldKey, old] of entries) if (this.hasExpired(old)) entries.delete(oldKey);
      this.lastSweep = { size: entries.size, time };
    }
    this.entries.set(key, value);
  }

  delete(key: Key): void {
    this.entries.delete(key);
  }
}
