// The shop's large file, sent over a slow connection that keeps breaking.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

const PIECE = 100_000;
const BYTES_UNTIL_INTERRUPTION = 2_000_000;

export const catalogue = randomBytes(5_000_000);

export async function sendCatalogue({ headers }, response) {
  const size = catalogue.length;
  const start = Number(/^bytes=(\d+)-/.exec(headers.range ?? '')?.[1] ?? 0);
  response.writeHead(start > 0 ? 206 : 200, {
    etag: '"spring"',
    'accept-ranges': 'bytes',
    'content-length': size - start,
    ...(start > 0 && { 'content-range': `bytes ${start}-${size - 1}/${size}` }),
  });

  const end = Math.min(size, start + BYTES_UNTIL_INTERRUPTION);
  for (let position = start; position < end; position += PIECE) {
    response.write(catalogue.subarray(position, position + PIECE));
    await sleep(25);
  }
  if (end < size) response.destroy();
  else response.end();
}
