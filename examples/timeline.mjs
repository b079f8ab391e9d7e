// Prints what happens during a call, with the time since it began.
import axios from 'axios';
import { attachRetry } from 'axios-attach-retry';
import { eraseProgress } from './progress-bar.mjs';

let started;

export function log(line) {
  eraseProgress();
  console.log(`  ${String(Math.round(performance.now() - started)).padStart(5)} ms  ${line}`);
}

/** A client that retries, and logs each retry and each call that it gives up. */
export function createClient(config, options) {
  const api = axios.create({ timeout: 10_000, ...config });
  attachRetry(api, { log: (line) => log(line.replace(config?.baseURL ?? '', '')), ...options });
  return api;
}

/** Makes one call under a heading. It gives the response, or `undefined` if the call fails. */
export async function show(heading, call) {
  console.log(`\n${heading}`);
  started = performance.now();
  const [outcome] = await Promise.allSettled([call()]);
  const { status, code, config } = outcome.value ?? outcome.reason;
  const attempts = config?.retryState.attempts ?? 1;
  // A stream is delivered with its headers, and its bytes are still to come.
  const success = config?.responseType === 'stream' ? 'the download began' : 'resolved';
  log(
    `${outcome.value ? success : 'rejected'} with ${status ?? code} after ${attempts} attempt${attempts > 1 ? 's' : ''}`,
  );
  return outcome.value;
}
