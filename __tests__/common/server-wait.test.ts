import { classifyStatus } from '../../src/http/status';
import { useFakeClock } from '../support/clock';

// The clock stands at the start of 2030.
beforeEach(useFakeClock);
const NOW = Date.UTC(2030, 0, 1) / 1000;

const classify = (status, headers, statusCodes = [429, 503]) => classifyStatus(status, headers, statusCodes);

test.each([
  ['120', 120_000],
  [' 3 ', 3000],
  [7, 7000],
  ['1.25', 1250],
  ['.25', 250],
  ['0', 0],
  ['5, 5', 5000],
  ['5 , 5', 5000],
  [['4', '9'], 4000],
  ['Tue, 01 Jan 2030 00:00:30 GMT', 30_000],
  ['tue, 01 jan 2030 00:00:30 gmt', 30_000],
  ['Tuesday, 01-Jan-30 00:00:30 GMT', 30_000],
  ['Tue Jan  1 00:00:30 2030', 30_000],
  ['Tue, 01 Jan 2030 00:00:30', 30_000],
  ['Tue, 01 Jan 2030 02:00:30 +0200', 30_000],
  ['Mon, 31 Dec 2029 19:00:30 EST', 30_000],
  ['2030-01-01T00:00:30Z', 30_000],
  ['2030-01-01T00:00:30.250', 30_250],
  ['2030-01-01T01:00:30+01:00', 30_000],
  ['Sat, 01 Jan 2000 00:00:00 GMT', 0],
  [`${NOW + 30}`, 30_000],
  [`${NOW + 30}.5`, 30_500],
  [`${(NOW + 30) * 1000}`, 30_000],
  [`${NOW - 30}`, 0],
  ['999999999', 999_999_999_000],
  ['9'.repeat(400), Number.MAX_SAFE_INTEGER],
])('Retry-After: %j means %i ms', (value, wait) => {
  expect(classify(503, { 'Retry-After': value }).retryAfter).toBe(wait);
});

test.each([
  '',
  'soon',
  '-5',
  '1e3',
  '0x10',
  '5 minutes',
  'in 5',
  'May 5',
  '10:00:00',
  'Infinity',
  true,
  '1'.repeat(1001),
])('a malformed Retry-After is ignored (%#)', (value) => {
  expect(classify(503, { 'retry-after': value }).retryAfter).toBeUndefined();
});

test.each([
  [{ 'retry-after-ms': '250', 'retry-after': '9' }, 250],
  [{ 'x-ms-retry-after-ms': '600', 'retry-after': '9' }, 600],
  [{ 'X-RateLimit-Retry-After': '4' }, 4000],
  [{ 'x-retry-after': 'Tue, 01 Jan 2030 00:00:30 GMT' }, 30_000],
  [{ 'x-ratelimit-reset-after': '1.5', 'x-ratelimit-reset': '9' }, 1500],
  [{ 'x-ratelimit-reset-after': Date.UTC(2030, 0, 1, 0, 0, 20) / 1000 }, 20_000],
  [{ 'retry-after-ms': 'x', 'retry-after': '9' }, 9000],
  [{ 'retry-after': '2', ratelimit: '"a";r=0;t=30' }, 2000],
  [{ 'retry-after': 'x', ratelimit: '"a";r=0;t=30' }, 30_000],
  [{ ratelimit: '"a";t=30' }, 30_000],
  [{ ratelimit: '"a"; R=0; T=30' }, 30_000],
  [{ ratelimit: '"burst";r=0;t=2, "hour";r=0;t=40, "day";r=90;t=5000' }, 40_000],
  [{ ratelimit: '"day";r=90;t=5000, "none";r=0, "burst";r=0;t=2' }, 2000],
  [{ ratelimit: '"a,t=9";r=0;t=3' }, 3000],
  [{ ratelimit: '"a";r=50;t=30' }, undefined],
  [{ ratelimit: '"x";a=0;w=30' }, 30_000],
  [{ ratelimit: '"x";a=50;w=30' }, undefined],
  [{ ratelimit: '"burst";a=0;w=2, "hour";a=0;w=40, "day";a=90;w=5000' }, 40_000],
  [{ ratelimit: '"x";r=0;w=3600;t=30' }, 30_000],
  [{ ratelimit: '"x";r=0;t=30;w=3600' }, 30_000],
  [{ ratelimit: '"x";pk=:/w==:;a=0;w=30' }, 30_000],
  [{ ratelimit: 'limit=100, remaining=0, reset=2030-01-01T00:00:20Z' }, 20_000],
  [{ 'x-retry-after': NOW + 20 }, 20_000],
  [{ ratelimit: 'limit=100, remaining=0, reset=5' }, 5000],
  [{ ratelimit: 'limit=100, remaining=50, reset=5', 'x-ratelimit-reset': '3' }, undefined],
  [{ ratelimit: '"a";r=0;t=30', 'ratelimit-reset': '3' }, 30_000],
  [{ 'RateLimit-Reset': '3', 'X-RateLimit-Reset': '4' }, 3000],
  [{ 'ratelimit-reset': '3', 'ratelimit-remaining': '1' }, undefined],
  [{ 'x-ratelimit-reset': '3', 'x-ratelimit-remaining': '0', 'ratelimit-remaining': '12' }, 3000],
  [{ 'x-ratelimit-reset': NOW + 20, 'x-ratelimit-remaining': '0' }, 20_000],
  [{ 'x-ratelimit-reset': (NOW + 20) * 1000 }, 20_000],
  [{ 'x-ratelimit-reset': '2030-01-01T00:00:20Z' }, 20_000],
  [{ 'x-rate-limit-reset': NOW - 20 }, 0],
  [{ 'x-rate-limit-reset': '0' }, 0],
  [{ 'x-ratelimit-reset': 'later' }, undefined],
  [undefined, undefined],
])('a 429 with %j asks for %p ms', (headers, wait) => {
  expect(classify(429, headers).retryAfter).toBe(wait);
});

test.each([
  [{ 'retry-after': 'Sat, 01 Jan 2000 00:00:08 GMT' }, 8000],
  [{ 'x-ratelimit-reset': Date.UTC(2000, 0, 1) / 1000 + 1e8 }, 1e11],
  [{ 'retry-after': Date.UTC(2000, 0, 1) / 1000 + 1e8 }, 1e11],
  [{ 'x-ratelimit-reset': 6 }, 6000],
])("absolute times count from the server's Date: %j", (headers, wait) => {
  expect(classify(429, new Headers({ ...headers, date: 'Sat, 01 Jan 2000 00:00:00 GMT' })).retryAfter).toBe(
    wait,
  );
});

test("a quota's reset means nothing on a 5xx", () => {
  expect(
    classify(503, { 'x-ratelimit-reset': '9', 'x-ratelimit-remaining': '0' }).retryAfter,
  ).toBeUndefined();
});

test.each([
  { status: 403, headers: { 'retry-after': '0' }, expected: 'transient' },
  { status: 403, headers: { 'x-ratelimit-remaining': '0' }, expected: 'transient' },
  { status: 403, headers: { ratelimit: '"a";r=0' }, expected: 'transient' },
  {
    status: 403,
    headers: { 'x-ratelimit-remaining': '4999', 'x-ratelimit-reset': '9' },
    expected: 'permanent',
  },
  { status: 403, headers: { 'retry-after': 'never' }, expected: 'permanent' },
  { status: 401, headers: { 'retry-after': '1' }, expected: 'permanent' },
])('a $status with $headers is $expected', ({ status, headers, expected }) => {
  expect(classify(status, headers).kind).toBe(expected);
});

test('a rate-limiting 403 is permanent where a 429 is', () => {
  expect(classify(403, { 'retry-after': '1' }, [503]).kind).toBe('permanent');
});
