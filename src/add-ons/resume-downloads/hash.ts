/** The bytes that are hashed in one step. */
const BLOCK = 8;

/** One step of one lane. It can be undone, so inputs that differ in one word never have the same hash. */
function mix(lane: number, word: number, factor: number, shift: number): number {
  const product = Math.imul(lane ^ word, factor);
  return product ^ (product >>> shift);
}

/**
 * A hash that takes its input in pieces, however they are split. The platform's own can't, and a plain-http page lacks
 * it. Each word goes into two 32-bit lanes. It guards against a file that has changed, not a server that means harm.
 */
export class RunningHash {
  private lanes = [1, 2, 3, 4];
  /** The bytes after the last whole block. */
  private rest: number[] = [];

  add(bytes: Uint8Array): void {
    const start = Math.min((BLOCK - this.rest.length) % BLOCK, bytes.length);
    const end = bytes.length - ((bytes.length - start) % BLOCK);
    this.rest.push(...bytes.subarray(0, start));
    if (this.rest.length === BLOCK) this.addBlocks(Uint8Array.from(this.rest.splice(0)));
    this.addBlocks(bytes.subarray(start, end));
    this.rest.push(...bytes.subarray(end));
  }

  equals(other: RunningHash): boolean {
    return [this.lanes, this.rest].join() === [other.lanes, other.rest].join();
  }

  private addBlocks({ buffer, byteOffset, length }: Uint8Array): void {
    const words = new DataView(buffer, byteOffset, length);
    let [first = 0, second = 0, third = 0, fourth = 0] = this.lanes;
    for (let offset = 0; offset < length; offset += BLOCK) {
      const one = words.getInt32(offset, true);
      const other = words.getInt32(offset + 4, true);
      first = mix(first, one, 0x9e3779b1, 15);
      second = mix(second, one, 0x85ebca6b, 13);
      third = mix(third, other, 0xc2b2ae35, 16);
      fourth = mix(fourth, other, 0x27d4eb2f, 14);
    }
    this.lanes = [first, second, third, fourth];
  }
}
