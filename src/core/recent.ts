const MOST_KEYS = 1000;

/** Stores a value as the most recent, and forgets the least recent once there are too many. */
export function remember<Key, Value>(map: Map<Key, Value>, key: Key, value: Value): Value {
  map.delete(key);
  map.set(key, value);
  for (const oldest of map.keys()) {
    if (map.size <= MOST_KEYS) break;
    map.delete(oldest);
  }
  return value;
}
