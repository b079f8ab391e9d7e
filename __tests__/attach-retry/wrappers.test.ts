// Applications and SDKs that wrap request(), and interceptors that return an odd config.
import axios from 'axios';
import { attachRetry } from '../../src';
import { fail, finish, sleep, useFakeClock } from '../support/clock';
import { scripted, scriptedAdapter } from '../support/scripted';

beforeEach(useFakeClock);

/** A client of a subclass, whose `request` is `wrap(config, next)`. */
function wrapped(wrap, steps, options) {
  const { adapter, sent } = scriptedAdapter(steps);
  class Client extends axios.Axios {
    request(config) {
      return wrap(config, (passed) => super.request(passed));
    }
  }
  const api = new Client({ ...axios.defaults, adapter });
  api.interceptors.request.use((config) => ({ ...config, url: `/v1${config.url}` }));
  return { api, sent, ...attachRetry(api, options) };
}

describe.each([{}, { deadline: 60_000 }])('with %j', (options) => {
  test.each([
    ['is asynchronous', (config, next) => sleep(5).then(() => next(config))],
    [
      'sets a header',
      (config, next) => {
        config.headers.app = '1';
        return next(config);
      },
    ],
    [
      'passes on only the keys that it knows',
      async ({ url, method, data, params }, next) => next({ url, method, data, params }),
    ],
    ['rebuilds the body', (config, next) => next({ ...config, data: { ...config.data } })],
    ['catches errors', (config, next) => next(config).catch(({ response }) => response)],
  ])('a wrapper that %s leaves each attempt the same', async (_, wrap) => {
    const { api, sent } = wrapped(wrap, [503, 503, 200], options);
    expect((await finish(api.put('/a', { k: 1 }, { params: { q: 1 } }))).data).toEqual({ number: 3 });
    const [first, ...rest] = sent.map(({ url, data, params, headers }) => ({ url, data, params, headers }));
    expect(first).toMatchObject({ url: '/v1/a', data: '{"k":1}', params: { q: 1 } });
    expect(rest).toEqual([first, first]);
  });

  test.each([
    ['unwraps the data', (response) => response.data.number],
    [
      'edits the response in place',
      (response) => Object.assign(response, { data: response.data.number }).data,
    ],
  ])("a wrapper that %s does so once to the caller's result", async (_, unwrap) => {
    const { api } = wrapped((config, next) => next(config).then(unwrap), [503, 200], options);
    expect(await finish(api.get('/a'))).toBe(2);
  });
});

test.each([
  { name: 'runs one request at a time', later: (first, config, next) => first.then(() => next(config)) },
  { name: 'joins requests for one URL', later: (first) => first },
])('a retry is on time under a wrapper that $name', async ({ later }) => {
  let first;
  const { api, sent } = wrapped(
    (config, next) => (first ? later(first, config, next) : (first = next(config))),
    [503, 200],
    { delay: 10, jitter: 0 },
  );
  expect((await finish(api.put('/a', 'payload'))).data).toEqual({ number: 2 });
  expect(sent.map(({ at, data }) => `${at} ${data}`)).toEqual(['0 payload', '10 payload']);
});

test('a call that is waiting when the plugin is detached still makes its retry, and leaves nothing behind', async () => {
  const { api, sent, detach } = wrapped((config, next) => next(config), [503, 200], {
    delay: 100,
    jitter: 0,
  });
  setTimeout(detach, 50);
  await finish(api.put('/a', 'payload'));
  expect(sent.map(({ url, data }) => `${url} ${data}`)).toEqual(['/v1/a payload', '/v1/a payload']);
  expect(Object.keys(api.interceptors.request)).not.toContain('forEach');
});

test.each([{ steps: [200] }, { steps: [503, 503, 200] }])(
  'a call that gets $steps goes through request() once',
  async ({ steps }) => {
    const wrap = jest.fn((config, next) => next(config));
    const { api, sent } = wrapped(wrap, steps);
    await finish(api.get('/a'));
    expect(sent).toHaveLength(steps.length);
    expect(wrap).toHaveBeenCalledTimes(1);
  },
);

describe.each(['per-attempt', 'per-call'])('a %s interceptor', (side) => {
  function setUp(interceptor) {
    const add = (api) => api.interceptors.request.use(interceptor);
    const client = scripted([503, 200], { idempotencyKey: true }, side === 'per-attempt' ? add : undefined);
    if (side === 'per-call') add(client.api);
    return client;
  }

  test.each([
    ['has no headers', (config) => ({ ...config, headers: undefined })],
    ['is frozen', Object.freeze],
    ['is sealed', Object.seal],
    ['inherits its settings', (config) => Object.create({ ...config })],
  ])('may return a config that %s', async (_, edit) => {
    const { api, sent } = setUp(edit);
    const response = await finish(api.put('/a', { k: 1 }));
    expect(response.config.retryState.attempts).toBe(2);
    expect(sent[1].url).toBe('/a');
    expect(sent[1].data).toBe('{"k":1}');
  });

  test('that returns nothing fails the call with a TypeError, as it does without us', async () => {
    const { api, sent } = setUp(() => {});
    expect((await fail(api.get('/'))).name).toBe('TypeError');
    expect(sent).toEqual([]);
  });
});
