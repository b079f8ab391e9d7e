// What a hung primary costs the callers, and how soon they return to it. Each contender has its own two servers.
import { attachRetry, failover } from 'axios-attach-retry';
import { median } from '../clients.mjs';
import { callSteadily, compareTogether, countSaved, createApi, seconds, startServer } from './harness.mjs';

const TIMEOUT = 1000;
const PER_SECOND = 60;

const switchTo = (baseURL) => (event) => {
  event.config.baseURL = baseURL;
};

const contenders = {
  ours: (primary, backup) => ({ use: [failover([primary, backup])] }),
  'an onRetry hook': (primary, backup) => ({ onRetry: switchTo(backup) }),
  'the same, delay: 0': (primary, backup) => ({ onRetry: switchTo(backup), delay: 0 }),
};

async function measure(optionsFor) {
  const hungAt = [];
  let isHung = true;
  let returnedAt;
  const primary = await startServer((request, response) => {
    if (isHung) {
      hungAt.push(performance.now());
    } else {
      returnedAt ??= performance.now();
      response.end();
    }
  });
  const backup = await startServer((request, response) => response.end());
  const api = createApi({ baseURL: primary.url, timeout: TIMEOUT });
  attachRetry(api, optionsFor(primary.url, backup.url));
  const call = () => api.get('/items');

  const calls = await callSteadily(call, { perSecond: PER_SECOND, count: 800 });
  isHung = false;
  const healedAt = performance.now();
  await callSteadily(call, { perSecond: PER_SECOND, count: 10 * PER_SECOND, until: () => returnedAt });
  primary.stop();
  backup.stop();

  // No client can know of the hang before its first timeout, so the later requests are counted apart.
  const later = hungAt.filter((time) => time > hungAt[0] + 2 * TIMEOUT);
  return [
    `saved ${countSaved(calls)} of ${calls.length}`,
    `${hungAt.length} requests to the hung endpoint (${later.length} after the first ${(2 * TIMEOUT) / 1000} s)`,
    `median call ${Math.round(median(calls.map(({ duration }) => duration)))} ms`,
    returnedAt ? `back after ${seconds(returnedAt - healedAt)}` : 'not back',
  ].join(', ');
}

await compareTogether(
  `A hung primary: 800 calls at ${PER_SECOND}/s, timeout ${TIMEOUT / 1000} s`,
  contenders,
  measure,
);
