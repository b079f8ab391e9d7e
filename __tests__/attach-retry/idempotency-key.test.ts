import { stubGlobal } from '../support/cleanup';
import { fail, finish, useFakeClock, useRandom } from '../support/clock';
import { scripted, stopReason } from '../support/scripted';

beforeEach(useFakeClock);

const keys = (sent) => sent.map(({ headers }) => headers['idempotency-key']);
const UUID = /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/;

test.each([
  { name: 'Idempotency-Key', value: 'k', reason: 'retries-exhausted' },
  { name: 'IDEMPOTENCY-KEY', value: 7, reason: 'retries-exhausted' },
  { name: 'Idempotency-Key', value: ' ', reason: 'not-idempotent' },
  { name: 'Idempotency-Key', value: false, reason: 'not-idempotent' },
  { name: 'Idempotency-Key', value: null, reason: 'not-idempotent' },
])('a POST with $name: "$value" ends with $reason', async ({ name, value, reason }) => {
  expect(stopReason(await fail(scripted([503]).api.post('/', {}, { headers: { [name]: value } })))).toBe(
    reason,
  );
});

test.each([
  ['crypto, even if Math.random is mocked', () => useRandom(() => 0.5)],
  ['Math.random, where there is no crypto', () => stubGlobal('crypto', undefined)],
])('each call gets one key of its own, from %s', async (_, prepare) => {
  prepare();
  const { api, sent } = scripted([503, 201], { idempotencyKey: true });
  await finish(api.patch('/'));
  await finish(api.post('/'));
  const [first, repeated, second] = keys(sent);
  expect(first).toMatch(UUID);
  expect(repeated).toBe(first);
  expect(second).not.toBe(first);
});

test('a key does not count on a no-cors request, from which a browser strips it', async () => {
  const { api } = scripted([503], { idempotencyKey: true });
  expect(stopReason(await fail(api.post('/', {}, { fetchOptions: { mode: 'no-cors' } })))).toBe(
    'not-idempotent',
  );
});

test('no key is added to a safe method, or over an existing one', async () => {
  const { api, sent } = scripted([200], { idempotencyKey: () => 'ours' });
  await api.put('/');
  await api.post('/', {}, { headers: { 'idempotency-key': 'theirs' } });
  await api.post('/', {}, { headers: { 'idempotency-key': '' } });
  expect(keys(sent)).toEqual([undefined, 'theirs', 'ours']);
});

test.each(['', ' ', 'a\r\nx-admin: 1', '\nb', 'clé', 5, undefined])(
  'the generated key %j is rejected',
  async (key) => {
    const { api, sent } = scripted([200], { idempotencyKey: () => key });
    await expect(api.post('/')).rejects.toThrow('idempotencyKey() must be a string of printable ASCII');
    expect(sent).toHaveLength(0);
  },
);

test("an interceptor's new key gives way to the first before the next interceptor signs it", async () => {
  let made = 0;
  const { api, sent } = scripted([503, 503, 201], {}, (api) => {
    api.interceptors.request.use((config) => {
      config.headers.set('signed', config.headers.get('idempotency-key'));
      return config;
    });
    api.interceptors.request.use((config) => ({
      ...config,
      headers: config.headers.concat({ 'idempotency-key': `k${(made += 1)}` }),
    }));
  });
  await finish(api.post('/'));
  expect(keys(sent)).toEqual(['k1', 'k1', 'k1']);
  expect(sent.map(({ headers }) => headers.signed)).toEqual(['k1', 'k1', 'k1']);
});

test('the key survives an interceptor that drops the headers from a retry', async () => {
  const { api, sent } = scripted([503, 201], { idempotencyKey: () => 'k' }, (api) =>
    api.interceptors.request.use((config) => (sent.length ? { ...config, headers: undefined } : config)),
  );
  await finish(api.post('/'));
  expect(keys(sent)).toEqual(['k', 'k']);
});

test('onRetry cannot change the key', async () => {
  const onRetry = ({ config }) => config.headers.set('Idempotency-Key', 'other');
  const { api, sent } = scripted([503, 201], { idempotencyKey: () => 'k', onRetry });
  await finish(api.post('/'));
  expect(keys(sent)).toEqual(['k', 'k']);
});

test('a POST whose key an interceptor removed is not repeated', async () => {
  const { api } = scripted([503], { idempotencyKey: true }, (api) =>
    api.interceptors.request.use((config) => {
      config.headers.delete('idempotency-key');
      return config;
    }),
  );
  expect(stopReason(await fail(api.post('/')))).toBe('not-idempotent');
});

test.each([
  { steps: [503, 409, 201], method: 'post', status: 201 },
  { steps: [409, 201], method: 'post', status: 409 },
  { steps: [503, 422, 201], method: 'post', status: 422 },
  { steps: [503, 409, 200], method: 'put', status: 409 },
])(
  'with $steps a $method ends with $status, as a 409 to a keyed retry means "still running"',
  async ({ steps, method, status }) => {
    const { api } = scripted(steps, { idempotencyKey: true });
    expect((await finish(api[method]('/').catch((error) => error))).status).toBe(status);
  },
);

test.each([
  { name: 'the last error', steps: [503, 201], options: { retries: 0 } },
  { name: 'the deadline', steps: [() => new Promise(() => {}), 201], options: { deadline: 100 } },
])('replaying the config of $name is a new call with the same key', async ({ steps, options }) => {
  const { api, sent } = scripted(steps, { idempotencyKey: true, ...options });
  const error = await fail(api.post('/', { a: 1 }));
  const response = await finish(api(error.config));
  expect(keys(sent)[1]).toBe(keys(sent)[0]);
  expect(sent[1].data).toBe('{"a":1}');
  expect(response.config.retryState).toEqual({ attempts: 1, history: [] });
});
