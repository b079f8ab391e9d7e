import { circuitBreaker, failover, openTelemetry, rateLimit, refreshAuth, resumeDownloads } from '../../src';
import { scriptedClients } from '../support/clients';
import { finish, useFakeClock } from '../support/clock';

const session = { token() {}, refresh() {} };
const limiter = { points: 1, duration: 1, consume() {}, get() {}, block() {} };

test.each([
  ['refresh must be a function', () => refreshAuth()],
  ['token must be a function', () => refreshAuth({ ...session, token: 'secret' })],
  ['refresh must be a function', () => refreshAuth({ token() {} })],
  ['burst must be at most the limit', () => rateLimit({ limit: 5, per: 1000, burst: 6 })],
  ['burst must be a whole number', () => rateLimit({ limit: 5, per: 1000, burst: 1.5 })],
  ['limit must be a number', () => rateLimit({ burst: 2 })],
  ...['blockDuration', 'execEvenly', 'inMemoryBlockOnConsumed'].map((name) => [
    `limiter must have no ${name}`,
    () => rateLimit({ limiter: { ...limiter, [name]: 1 } }),
  ]),
  ['lock must be a function', () => refreshAuth({ ...session, lock: true })],
  ['timeout must be milliseconds above 0', () => refreshAuth({ ...session, timeout: 0 })],
  ...['https://a.test', [], ['a.test'], ['https://a.test', '/api']].map((origins) => [
    'origins must be an array of origins',
    () => refreshAuth({ ...session, origins }),
  ]),
  ...[undefined, 'https://a.test', []].map((urls) => [
    'baseURLs must be an array of URLs',
    () => failover(urls),
  ]),
  ...['a.test', '/v1', 'ftp://a.test', 'https://a.test/?key=1', 'https://a b', undefined].map((url) => [
    'Each of baseURLs must be an http or https URL',
    () => failover(['https://b.test', url]),
  ]),
  ...[0, 1.5, '5'].map((failures) => [
    'failures must be a whole number from 1',
    () => circuitBreaker({ failures }),
  ]),
  ['after must be milliseconds from 0', () => circuitBreaker({ after: -1 })],
  ['Unknown option "threshold"', () => circuitBreaker({ threshold: 5 })],
  ['stallTimeout must be milliseconds above 0', () => resumeDownloads({ stallTimeout: 0 })],
  ['limit must be a number above 0', () => rateLimit({ per: 1000 })],
  ['limit must be a number above 0', () => rateLimit({ limit: 0, per: 1000 })],
  ['per must be milliseconds above 0', () => rateLimit({ limit: 1 })],
  ['per must be milliseconds above 0', () => rateLimit({ limit: 1, per: '1s' })],
  ['key must be a function', () => rateLimit({ limit: 1, per: 1, key: 'tenant' })],
  ['limit, per and burst must be left out', () => rateLimit({ limiter, limit: 1 })],
  ['limit, per and burst must be left out', () => rateLimit({ limiter, per: 1 })],
  [
    'limiter must be a limiter from rate-limiter-flexible',
    () => rateLimit({ limiter: { ...limiter, duration: 0 } }),
  ],
  [
    'limiter must be a limiter from rate-limiter-flexible',
    () => rateLimit({ limiter: { ...limiter, get: 1 } }),
  ],
  ['openTelemetry needs a tracer, a meter or both', () => openTelemetry({})],
  ['tracer must be from trace.getTracer()', () => openTelemetry({ tracer: {} })],
  ['meter must be from metrics.getMeter()', () => openTelemetry({ meter: {} })],
])('a bad setting is a TypeError: %s', (message, make) => {
  expect(make).toThrow(TypeError);
  expect(make).toThrow(message);
});

test.each(scriptedClients)("through %s, a request's use replaces the client's", async (_, connect) => {
  useFakeClock();
  const moveTo = (host) => [failover([`https://${host}.test`, 'https://a.test'])];
  const { send, sent } = connect(() => 200, { use: moveTo('b') });
  for (const retry of [undefined, { use: moveTo('c') }, { use: [] }])
    await finish(send('https://a.test', { retry }));
  expect(sent.map(({ url }) => url)).toEqual(['https://b.test', 'https://c.test', 'https://a.test']);
});
