import type { Clock } from '../../core/time.js';

const MAX_KEYS = 1000;

/** An LRU cache. It forgets its least recently used key once it has too many, so that a crawler can't fill the heap. */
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

/** A map that forgets each entry a fixed time after it was set. It needs no timer, since each use drops the oldest. */
export class ExpiringMap<Value> {
  /** The oldest come first. */
  private readonly entries = new Map<string, { value: Value; expiresAt: number }>();

  constructor(
    private readonly clock: Clock,
    private readonly lifetime: number,
  ) {}

  get(key: string): Value | undefined {
    this.dropExpired();
    return this.entries.get(key)?.value;
  }

  set(key: string, value: Value): void {
    this.dropExpired();
    this.entries.delete(key);
    this.entries.set(key, { value, expiresAt: this.clock.now() + this.lifetime });
  }

  delete(key: string): void {
    this.entries.delete(key);
  }

  private dropExpired(): void {
    for (const [key, { expiresAt }] of this.entries) {
      if (expiresAt > this.clock.now()) return;
      this.entries.delete(key);
    }
  }
}
