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
