import { createHash } from 'node:crypto';

/** The 4 kB that one version of a file has. No two versions, and no two files, look alike anywhere. */
export const fileAt = (url, version) =>
  createHash('shake128', { outputLength: 4096 }).update(`${url} ${version}`).digest();
