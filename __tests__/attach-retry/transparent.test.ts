// Whatever bare axios does with a call, it does with us in place.
import axios from 'axios';
import { attachRetry } from '../../src';
import { rejection } from '../support/clock';
import { withPollution } from '../support/pollution';
import { scripted, stopReason } from '../support/scripted';
import { stall, startServer } from '../support/server';

const readBody = (api) => api.interceptors.request.use((config) => ({ ...config }));

describe.each([
  ['literals', (id) => ({ id })],
  [
    'instances',
    (id) =>
      Object.assign(
        new (class {
          touch() {}
        })(),
        { id },
      ),
  ],
])('a body of %s', (_, make) => {
  const transformRequest = ([first]) => `${first.id} of ${first.others.length}`;

  test('that all point at each other is sent, and resent as it was', async () => {
    const entities = Array.from({ length: 200 }, (_, id) => make(id));
    for (const entity of entities) entity.others = [...entities];
    const { api, sent } = scripted(
      [503, 200],
      { delay: 0, onRetry: () => entities[0].others.pop() },
      readBody,
    );
    await api.put('/', entities, { transformRequest });
    expect(sent.map(({ data }) => data)).toEqual(['0 of 200', '0 of 200']);
  });

  test('in a chain too long for the stack is sent', async () => {
    let first = Object.assign(make(0), { others: [] });
    for (let id = 1; id <= 30_000; id += 1) first = Object.assign(make(id), { others: [first] });
    const { api, sent } = scripted([503, 200], { delay: 0 });
    await api.put('/', [first], { transformRequest });
    expect(sent.map(({ data }) => data)).toEqual(['30000 of 1', '30000 of 1']);
  });
});

describe.each([
  ['no interceptor', undefined],
  ['an interceptor that returns an ordinary object', readBody],
])('with %s, a polluted Object.prototype', (_, before) => {
  test.each([
    ['auth', { username: 'u', password: 'p' }],
    ['extra', { nested: 1 }],
    ['data', 'injected'],
    ['params', { injected: 1 }],
    ['baseURL', 'http://127.0.0.1:1'],
    ['retry', false],
    ['retries', 0],
    ['deadline', 1],
    ['onRetry', () => null.field],
    ['body', () => 'injected'],
    ['raxConfig', {}],
    ['signal', AbortSignal.abort()],
    ['get', 'not a getter'],
    ['value', 'not a value'],
  ])('changes nothing through %s', async (name, value) => {
    const { api, sent } = scripted([503, 200], {}, before);
    const proxy = { host: 'proxy.test' };
    const request = () =>
      api.put('/', [{ a: 1 }], { proxy, retry: name === 'retry' ? undefined : { delay: 0 } });
    await withPollution(name, value, request);
    expect(sent).toHaveLength(2);
    for (const { config, data, baseURL } of sent) {
      expect(data).toBe('[{"a":1}]');
      expect(baseURL).toBe('https://api.test');
      expect(config.proxy).toStrictEqual(proxy);
      expect(Object.entries(config)).not.toContainEqual([name, value]);
    }
  });

  test.each([
    ['idempotent', true],
    ['idempotencyKey', true],
  ])('does not make a POST safe through %s', async (name, value) => {
    const error = await withPollution(name, value, () =>
      rejection(scripted([503], {}, before).api.post('/')),
    );
    expect(stopReason(error)).toBe('not-idempotent');
  });
});

test('models that all share one large field are copied in linear time', async () => {
  let reads = 0;
  const models = Array.from(
    { length: 100 },
    () =>
      new (class {
        toJSON() {
          return 1;
        }
      })(),
  );
  const shared = {
    get field() {
      return (reads += 1);
    },
  };
  for (const model of models) model.shared = shared;
  await scripted([200], {}, readBody).api.put('/', models);
  expect(reads).toBe(1);
});

test('a Map with a toJSON of its own keeps it', async () => {
  class Fields extends Map {
    toJSON() {
      return Object.fromEntries(this);
    }
  }
  const { api, sent } = scripted([503, 200], { delay: 0 }, readBody);
  await api.put('/', { fields: new Fields([['a', 1]]) });
  expect(sent.map(({ data }) => data)).toEqual(Array(2).fill('{"fields":{"a":1}}'));
});

describe.each(['data', 'params'])('deleting config.%s', (part) => {
  const remove = (config) => {
    delete config[part];
    return config;
  };
  const request = { method: 'put', data: { a: 1 }, params: { a: 1 } };

  test('in an interceptor applies to every attempt', async () => {
    const { api, sent } = scripted([503, 200], { delay: 0 }, (api) => api.interceptors.request.use(remove));
    await api.request(request);
    expect(sent.map((attempt) => attempt[part])).toEqual([undefined, undefined]);
  });

  test('in onRetry applies from the next attempt on', async () => {
    const onRetry = ({ attempt, config }) => attempt === 1 && remove(config);
    const { api, sent } = scripted([503, 503, 200], { delay: 0, onRetry });
    await api.request(request);
    expect(sent.map((attempt) => attempt[part])).toEqual([expect.anything(), undefined, undefined]);
  });
});

test('options may still be inherited from a template', async () => {
  const { api, sent } = scripted([503], Object.create({ retries: 1, delay: 0 }));
  await rejection(api.get('/'));
  expect(sent).toHaveLength(2);
});

describe.each([
  ['the http adapter', { adapter: 'http' }],
  ['the fetch adapter', { adapter: 'fetch' }],
  ['a fetch of its own', { adapter: 'fetch', env: { fetch: (...request) => fetch(...request) } }],
])('a cancel on %s', (_, config) => {
  async function cancelled(steps, prepare) {
    const controller = new AbortController();
    const { url } = await startServer([...steps, () => controller.abort(new Error('left the page'))]);
    const api = axios.create(config);
    prepare(api);
    const { name, message, code, request, cause } = await rejection(
      api.get(url, { signal: controller.signal }),
    );
    return { name, message, code, request: request?.constructor.name, cause: cause?.message };
  }

  test.each([
    { name: 'the first attempt', steps: [], options: {} },
    { name: 'a retry', steps: [503], options: {} },
    { name: 'an attempt under a deadline', steps: [], options: { deadline: 60_000 } },
  ])("during $name gives axios's own error", async ({ steps, options }) => {
    const bare = await cancelled([], stall);
    expect(await cancelled(steps, (api) => attachRetry(api, { delay: 0, ...options }))).toEqual(bare);
    expect(bare.request).toBeDefined();
  });
});

test("a timeout whose cause has getters that throw, as Safari's can, is retried", async () => {
  const fetch = jest.fn(
    ({ signal }) =>
      new Promise((_, reject) => (signal.onabort = () => reject(Object.create(DOMException.prototype)))),
  );
  const api = axios.create({ adapter: 'fetch', timeout: 20, env: { fetch } });
  attachRetry(api, { delay: 0, retries: 2, onRetry() {}, onGiveUp() {} });
  expect((await rejection(api.get('https://api.test'))).code).toBe('ETIMEDOUT');
  expect(fetch).toHaveBeenCalledTimes(3);
});

describe('attaching to a mock does nothing', () => {
  test.each([
    ['both managers', { request: { use: jest.fn() }, response: { use: jest.fn() } }],
    ['only the response manager', { response: { use: jest.fn() } }],
  ])('for a stub with %s', (_, interceptors) => {
    expect(attachRetry({ interceptors }).detach()).toBeUndefined();
  });

  test("under jest.mock('axios'), and a bad option is still rejected", () => {
    jest.isolateModules(() => {
      const mocked = jest.createMockFromModule('axios');
      jest.doMock('axios', () => mocked);
      const { attachRetry } = jest.requireActual('../../src');
      for (const api of [mocked, mocked.create()]) expect(attachRetry(api).detach()).toBeUndefined();
      expect(() => attachRetry(mocked, { retries: -1 })).toThrow('retries must be');
    });
  });
});
