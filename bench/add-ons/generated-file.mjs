// A file of any size that is never held in memory. Each version of it repeats one block of noise.
import { createHash } from 'node:crypto';

export const MEGABYTE = 1_000_000;

// The length is a prime, so that bytes resumed at a wrong offset don't line up by chance.
const BLOCK_LENGTH = 262_139;
const blocks = ['first', 'second'].map((seed) =>
  createHash('shake256', { outputLength: BLOCK_LENGTH }).update(seed).digest(),
);

/** The bytes of version 0 or 1 from `start` up to `end`, in pieces. */
export function* piecesOf(version, start, end) {
  let position = start;
  while (position < end) {
    const offset = position % BLOCK_LENGTH;
    const piece = blocks[version].subarray(offset, offset + end - position);
    position += piece.length;
    yield piece;
  }
}

function matches(chunk, version, position) {
  let offset = 0;
  for (const piece of piecesOf(version, position, position + chunk.length)) {
    if (!piece.equals(chunk.subarray(offset, offset + piece.length))) return false;
    offset += piece.length;
  }
  return true;
}

/** Reads a stream to its end, and says whether it was exactly one version of the file. */
export async function checkFile(stream, size) {
  let versions = [...blocks.keys()];
  let position = 0;
  try {
    for await (const chunk of stream) {
      versions = versions.filter((version) => matches(chunk, version, position));
      position += chunk.length;
    }
  } catch (error) {
    return `${versions.length ? 'an error' : 'wrong bytes, then an error'} (${error.code ?? error.message})`;
  }
  return versions.length && position === size ? 'the right file' : 'a wrong file and no error';
}
