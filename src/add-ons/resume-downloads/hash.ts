/**
 * A 64-bit hash that takes its input in pieces, however they are cut. The platform's own can't, and a plain-http
 * page lacks it. This one guards against a file that has changed, not against a server that means harm.
 */
export class RunningHash {
  private first = 1;
  private second = 2;

  add(bytes: Uint8Array): void {
    let { first, second } = this;
    // Every step can be undone, so two inputs that differ in one byte never have the same hash.
    for (let index = 0; index < bytes.length; index += 1) {
      const byte = bytes[index] ?? 0;
      first = Math.imul(first ^ byte, 0x9e3779b1);
      first ^= first >>> 15;
      second = Math.imul(second + byte + 1, 0x85ebca6b);
      second ^= second >>> 13;
    }
    this.first = first;
    this.second = second;
  }

  equals(other: RunningHash): boolean {
    return this.first === other.first && this.second === other.second;
  }
}
