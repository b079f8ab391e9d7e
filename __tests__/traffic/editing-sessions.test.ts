// People edit a document that saves itself, through a server that often fails. SEED chooses the sessions.
import axios from 'axios';
import { attachRetry, rateLimit, refreshAuth } from '../../src';
import { fakePage } from '../support/browser';
import { finish, seedRandom, sleep, useFakeClock } from '../support/clock';
import { limited, scriptedAdapter } from '../support/scripted';

const SEED = Number(process.env.SEED ?? 1);
const SESSIONS = 2000;

jest.setTimeout(300_000);

const between = (low, high) => low + Math.floor(Math.random() * (high - low));
const oneOf = (...choices) => choices[between(0, choices.length)];

/** A server with one document. A request takes a while to arrive, so two that are in flight together can swap places. */
function createServer() {
  const server = { version: 0, validToken: 0, overwrites: [] };
  server.answer = async ({ data, headers }) => {
    const request = { version: JSON.parse(data).version, sentAt: performance.now() };
    await sleep(between(10, 150));
    const hasExpired =
      headers.has('authorization') && headers.get('authorization') !== `Bearer ${server.validToken}`;
    const fault = hasExpired ? 401 : oneOf(...Array(7).fill(undefined), 503, limited(1), 'ECONNRESET');
    // A reset loses only the answer.
    if (!fault || fault === 'ECONNRESET') {
      if (request.version < server.version) server.overwrites.push({ request, newerWrite: server.lastWrite });
      Object.assign(server, { version: request.version, lastWrite: request });
    }
    await sleep(between(10, 150));
    return fault ?? 200;
  };
  return server;
}

/** Plays one session. It tells whether the last save succeeded and was then undone by one of our retries. */
async function playSession({ ordered, addOns, addsTimestamp, savesTwice }) {
  const server = createServer();
  const api = axios.create({ adapter: scriptedAdapter([server.answer]).adapter });
  if (addsTimestamp) api.interceptors.request.use((config) => ({ ...config, params: { _t: Date.now() } }));
  attachRetry(api, { ordered, use: addOns?.(server) });

  const saves = [];
  const save = (version) =>
    saves.push(
      api.put('/doc', { version }).then(
        () => true,
        () => false,
      ),
    );
  const versions = between(2, 7);
  for (let version = 1; version <= versions; version += 1) {
    // Saves are far enough apart that bare axios never swaps two.
    await sleep(between(150, 1500));
    if (Math.random() < 0.2) server.validToken += 1;
    save(version);
    if (savesTwice && version === 1) save(version);
  }
  const wasLastSaved = (await Promise.all(saves)).at(-1);
  return { isStale: wasLastSaved && server.version !== versions, overwrites: server.overwrites };
}

async function playAll(settings) {
  useFakeClock();
  fakePage();
  seedRandom(SEED);
  const sessions = await finish(
    Promise.all(Array.from({ length: SESSIONS }, () => playSession(settings))),
    500_000,
  );
  const overwrites = sessions.flatMap((session) => session.overwrites);
  return {
    stale: sessions.filter(({ isStale }) => isStale).length,
    // A newer write is never delayed, so it can pass a retry that is in flight already. Nothing else may reverse two writes.
    sentTooLate: overwrites.filter(({ request, newerWrite }) => request.sentAt > newerWrite.sentAt).length,
  };
}

function withSession(server) {
  let token = 0;
  const refresh = () => sleep(between(100, 1000)).then(() => (token = server.validToken));
  return [refreshAuth({ token: () => String(token), refresh })];
}

test.each([
  { name: 'plain saves' },
  { name: 'an interceptor that adds a timestamp', addsTimestamp: true },
  { name: 'a first version that is saved twice in one tick', savesTwice: true },
  { name: 'a token that expires', addOns: withSession },
  { name: 'a rate limit', addOns: () => [rateLimit({ limit: 1, per: 700 })] },
])('with $name, no old version is sent after a newer one that was applied', async (settings) => {
  const ordered = await playAll(settings);
  const unordered = await playAll({ ...settings, ordered: false });
  expect(ordered.sentTooLate).toBe(0);
  expect(ordered.stale).toBeLessThan(SESSIONS / 200);
  expect(unordered.stale).toBeGreaterThan(SESSIONS / 50);
});
