import axios from 'axios';
import { attachRetry } from '../../src';
import { advance, fail, finish, flush, sleep, useFakeClock } from '../support/clock';
import { scripted, scriptedAdapter, stopReason } from '../support/scripted';

beforeEach(useFakeClock);

/** Adds a pair of interceptors that logs `name>` on the way out, and `<name` or `!name` on the way back. */
function trace(api, log, name, options) {
  return [
    api.interceptors.request.use(
      (config) => {
        log.push(`${name}>`);
        return config;
      },
      null,
      options,
    ),
    api.interceptors.response.use(
      (response) => {
        log.push(`<${name}`);
        return response;
      },
      (error) => {
        log.push(`!${name}`);
        return Promise.reject(error);
      },
    ),
  ];
}

function traced(steps, options) {
  const log = [];
  const ids = {};
  const add = (api, names) => names.forEach((name) => (ids[name] = trace(api, log, name, options)));
  const client = scripted(steps, {}, (api) => add(api, ['a', 'b']));
  add(client.api, ['y', 'z']);
  return { ...client, ids, order: () => log.splice(0).join(' ') };
}

const onRequest =
  (...handler) =>
  (api) =>
    api.interceptors.request.use(...handler);
const onResponse =
  (...handler) =>
  (api) =>
    api.interceptors.response.use(...handler);
const raise = (error) => () => {
  throw error;
};

describe('order', () => {
  test.each([undefined, { synchronous: true }])(
    'earlier ones run on each attempt and later ones once: %j',
    async (options) => {
      const { api, order } = traced([503, 200], options);
      await finish(api.get('/'));
      expect(order()).toBe('z> y> b> a> !a !b b> a> <a <b <y <z');
    },
  );

  test.each([
    ['switched off', (api) => (api.defaults.transitional.legacyInterceptorReqResOrdering = false)],
    ['left out', (api) => (api.defaults.transitional = {})],
  ])("all run once per call where axios's reverse order is %s", async (_, configure) => {
    const { api, order, sent } = traced([503, 200]);
    configure(api);
    const response = await finish(api.get('/'));
    expect(order()).toBe('a> b> y> z> <a <b <y <z');
    expect(sent).toHaveLength(2);
    expect(response.config.transitional).toEqual(api.defaults.transitional);
  });

  test('one request can switch the reverse order back on', async () => {
    const { api, order } = traced([503, 200]);
    api.defaults.transitional.legacyInterceptorReqResOrdering = false;
    await finish(api.get('/', { transitional: { legacyInterceptorReqResOrdering: true } }));
    expect(order()).toBe('z> y> b> a> !a !b b> a> <a <b <y <z');
  });

  test('transitional settings that are given to axios.create leave the reverse order on', async () => {
    const transitional = { clarifyTimeoutError: true };
    const api = axios.create({ adapter: scriptedAdapter([503, 200]).adapter, transitional });
    const interceptor = jest.fn((config) => config);
    api.interceptors.request.use(interceptor);
    attachRetry(api);
    await finish(api.get('/'));
    expect(interceptor).toHaveBeenCalledTimes(2);
  });

  test('an instance with no transitional settings has the reverse order', async () => {
    const { api, order } = traced([200]);
    delete api.defaults.transitional;
    await finish(api.get('/'));
    expect(order()).toBe('z> y> b> a> <a <b <y <z');
  });

  test('eject ids keep working on both sides', async () => {
    const { api, order, ids } = traced([503, 200]);
    for (const [request, response] of [ids.a, ids.y]) {
      api.interceptors.request.eject(request);
      api.interceptors.response.eject(response);
    }
    await finish(api.get('/'));
    expect(order()).toBe('z> b> !b b> <b <z');
  });

  test.each([
    { name: 'no interceptors', make: () => scripted([200]), sentAtOnce: 1 },
    { name: 'synchronous ones', make: () => traced([200], { synchronous: true }), sentAtOnce: 1 },
    { name: 'asynchronous ones', make: () => traced([200]), sentAtOnce: 0 },
  ])(
    'with $name the request leaves in the same tick as it would without us',
    async ({ make, sentAtOnce }) => {
      const { api, sent } = make();
      const call = api.get('/');
      expect(sent).toHaveLength(sentAtOnce);
      await finish(call);
    },
  );

  test('a synchronous interceptor can make a call of its own', async () => {
    const calls = [];
    const audit = (config) => {
      if (config.url === '/') calls.push(api.get('/audit'));
      return config;
    };
    const { api } = scripted([503, 503, 200], {}, onRequest(audit, null, { synchronous: true }));
    await finish(api.get('/'));
    expect((await finish(calls[0])).config.retryState.attempts).toBe(2);
  });

  test('code that walks the handlers sees every one of them', () => {
    const { api } = traced([200]);
    for (const manager of Object.values(api.interceptors)) {
      const seen = [];
      manager.forEach((handler) => seen.push(handler));
      expect(seen).toEqual(expect.arrayContaining(manager.handlers));
    }
  });
});

describe('each attempt starts from the request as it reached us', () => {
  class Order {
    items = ['a'];
  }
  class Money {
    #cents = 5;
    toJSON() {
      return this.#cents;
    }
  }
  class NativeForm {
    _parts = [];
    append(...part) {
      this._parts.push(part);
    }
  }

  test.each([
    {
      name: 'nested data',
      body: () => ({ rows: [{ tags: ['a'] }] }),
      edit: (data) => data.rows[0].tags.push('b'),
    },
    { name: 'an instance of a plain class', body: () => new Order(), edit: (data) => data.items.push('b') },
    {
      name: 'a class with private state',
      body: () => ({ price: new Money(), none: null }),
      edit: (data) => (data.price = [data.price]),
    },
    {
      name: 'URLSearchParams',
      body: () => new URLSearchParams('a=1'),
      edit: (data) => data.append('b', '2'),
    },
    { name: "React Native's FormData", body: () => new NativeForm(), edit: (data) => data.append('b', '2') },
  ])('with $name, edited in place', async ({ body, edit }) => {
    const { api, sent } = scripted(
      [503, 503, 200],
      {},
      onRequest((config) => {
        edit(config.data);
        return config;
      }),
    );
    await finish(api.put('/', body()));
    expect(sent.map(({ data }) => data)).toEqual(Array(3).fill(sent[0].data));
  });

  test('with FormData, params, headers and the URL edited in place', async () => {
    const edit = (config) => {
      config.data.append('token', 't');
      config.params.page += 1;
      config.headers.set('via', `${config.headers.get('via')}b`);
      return Object.assign(config, { url: `/v1${config.url}` });
    };
    const { api, sent } = scripted([503, 503, 200], {}, onRequest(edit));
    const form = new FormData();
    form.append('name', 'n');
    await finish(api.put('/a', form, { params: { page: 1 }, headers: { via: 'a' } }));
    const seen = sent.map(({ url, params, headers, data }) =>
      [url, params.page, headers.via, ...data.keys()].join(),
    );
    expect(seen).toEqual(Array(3).fill('/v1/a,2,ab,name,token'));
  });

  test('with defaults that were removed, or changed since', async () => {
    const { api, sent } = scripted([503, 200], { onRetry: () => (api.defaults.headers.common.late = '1') });
    Object.assign(api.defaults, { auth: { username: 'u' }, params: { key: 'secret' } });
    onRequest((config) => {
      delete config.auth;
      delete config.params.key;
      return config;
    })(api);
    await finish(api.get('/'));
    expect(sent[1].config.auth).toBeUndefined();
    expect(sent[1].params).toEqual({});
    expect(sent[1].headers.late).toBeUndefined();
  });

  test("with the application's own keys: symbols, cycles, and nothing left by the last attempt", async () => {
    const mark = Symbol();
    const seen = [];
    const look = (config) => {
      // eslint-disable-next-line no-prototype-builtins -- axios's configs offer this method, so ours must
      const isSigned = config.hasOwnProperty('signed');
      seen.push({ mark: config[mark], hasCycle: config.context.self === config.context, isSigned });
      return Object.assign(config, { signed: true });
    };
    const context = {};
    const { api } = scripted([503, 200], {}, onRequest(look));
    onRequest((config) =>
      Object.assign(config, { [mark]: 1, context: Object.assign(context, { self: context }) }),
    )(api);
    await finish(api.get('/'));
    expect(seen).toEqual(Array(2).fill({ mark: 1, hasCycle: true, isSigned: false }));
  });
});

test.each([
  ['earlier', {}],
  ['earlier', { deadline: 9000 }],
  ['later', {}],
  ['later', { deadline: 9000 }],
])(
  '%s interceptors can match a response to its request by the identity of the config: %j',
  async (side, options) => {
    const open = new Set();
    const addInterceptors = (api) => {
      onRequest((config) => {
        open.add(config);
        return config;
      })(api);
      onResponse(null, (error) => {
        open.delete(error.config);
        open.delete(error.response.config);
        return Promise.reject(error);
      })(api);
    };
    const { api } = scripted([503], options, side === 'earlier' ? addInterceptors : undefined);
    if (side === 'later') addInterceptors(api);
    const error = await fail(api.put('/', { a: 1 }));
    expect(open.size).toBe(0);
    expect(error.response.config).toBe(error.config);
    expect(error.config).toMatchObject({ data: '{"a":1}', retryState: { attempts: 4 } });
    expect(error.config.signal).toBeUndefined();
  },
);

test("later interceptors find their own objects on the config after a retry, and an earlier one's edits don't add up", async () => {
  const metadata = {};
  const { api } = scripted([503, 200]);
  onRequest((config) => Object.assign(config, { metadata }))(api);
  expect((await finish(api.get('/'))).config.metadata).toBe(metadata);

  const counted = scripted(
    [503, 200],
    {},
    onRequest((config) => {
      config.meta.count += 1;
      return config;
    }),
  );
  expect((await finish(counted.api.get('/', { meta: { count: 0 } }))).config.meta.count).toBe(1);
});

test('earlier interceptors still find what they put on the config when the call is aborted', async () => {
  const release = jest.fn();
  const controller = new AbortController();
  const { api } = scripted([() => sleep(50).then(() => 200)], {}, (api) => {
    onRequest((config) => Object.assign(config, { release }))(api);
    onResponse(null, (error) => error.config.release())(api);
  });
  onRequest((config) => config)(api);
  setTimeout(() => controller.abort(), 10);
  await fail(api.get('/', { signal: controller.signal }));
  await advance(100);
  expect(release).toHaveBeenCalledTimes(1);
});

describe('runWhen', () => {
  const sign = (runWhen) =>
    onRequest(
      (config) => {
        config.headers.set('signed', 'yes');
        return config;
      },
      null,
      { runWhen },
    );
  const signed = (sent) => sent.map(({ headers }) => 'signed' in headers);

  test('is asked for each attempt', async () => {
    const { api, sent } = scripted(
      [503, 503, 200],
      {},
      sign(() => sent.length === 1),
    );
    await finish(api.get('/'));
    expect(signed(sent)).toEqual([false, true, false]);
  });

  test('keeps the answer that it gave before a later interceptor edited the request', async () => {
    const { api, sent } = scripted(
      [503, 200],
      {},
      sign(({ url }) => url === '/private'),
    );
    onRequest((config) => ({ ...config, url: `/v1${config.url}` }))(api);
    await finish(api.get('/private'));
    expect(signed(sent)).toEqual([true, true]);
  });

  test('is asked again when onRetry moves the request, so that credentials stay at home', async () => {
    const onRetry = ({ config }) => (config.baseURL = 'https://mirror.test');
    const { api, sent } = scripted(
      [503, 200],
      { onRetry },
      sign(({ baseURL }) => baseURL === 'https://api.test'),
    );
    onRequest((config) => config)(api);
    await finish(api.get('/'));
    expect(signed(sent)).toEqual([true, false]);
  });
});

describe('what the earlier response interceptors make of an attempt', () => {
  const otherError = () => Promise.reject(new axios.AxiosError('other', 'ECONNRESET', {}));
  const mapped = new Error('mapped');

  test.each([
    { name: 'a mapped error', handler: raise(mapped), attempts: 4 },
    {
      name: 'a mapped error that keeps the config',
      handler: (error) => Promise.reject({ config: error.config }),
      attempts: 4,
    },
    {
      name: 'an error stripped of its response',
      handler: (error) => Promise.reject(Object.assign(error, { response: undefined, config: {} })),
      attempts: 4,
    },
    { name: 'the error as JSON', handler: (error) => Promise.reject(error.toJSON()), attempts: 4 },
    { name: 'a copy of the error', handler: (error) => Promise.reject({ ...error }), attempts: 4 },
    { name: 'a swallowed error', handler: () => ({ ok: false, status: 503 }), attempts: 4 },
    { name: 'nothing', handler: () => {}, attempts: 4 },
    { name: 'a status below 200', handler: () => ({ status: 0 }), attempts: 4 },
    { name: 'a 300', handler: () => ({ status: 300 }), attempts: 4 },
    { name: 'a 2xx response', handler: () => ({ status: 200, data: 'cached' }), attempts: 1 },
    { name: "another request's error", handler: otherError, attempts: 1 },
  ])('$name leaves a failing GET with its attempts', async ({ handler, attempts }) => {
    const options = { shouldRetry: ({ error }) => error.status === 503, shouldRetryResult: () => true };
    const { api, sent } = scripted([503], options, onResponse(null, handler));
    await finish(api.get('/').catch(() => {}));
    expect(sent).toHaveLength(attempts);
  });

  test('is what the caller gets, while the hooks get the original', async () => {
    const onGiveUp = jest.fn();
    expect(await fail(scripted([503], { onGiveUp }, onResponse(null, raise(mapped))).api.get('/'))).toBe(
      mapped,
    );
    expect(onGiveUp.mock.calls[0][0].error.status).toBe(503);
  });

  test('a 2xx in place of an accepted 503 ends the call', async () => {
    const { api, sent } = scripted(
      [503],
      { shouldRetryResult: () => true },
      onResponse(() => ({ status: 204 })),
    );
    await finish(api.get('/', { validateStatus: null }));
    expect(sent).toHaveLength(1);
  });

  test('a 2xx in place of an error is a success, and is not given up on', async () => {
    const onGiveUp = jest.fn();
    const { api } = scripted(
      ['ECONNRESET'],
      { onGiveUp },
      onResponse(null, () => ({ status: 200 })),
    );
    expect(await finish(api.get('/'))).toEqual({ status: 200 });
    expect(onGiveUp).not.toHaveBeenCalled();
  });

  test('an error thrown after a success is permanent', async () => {
    const onGiveUp = jest.fn();
    const { api, sent } = scripted([200], { onGiveUp }, onResponse(raise(mapped)));
    expect(await fail(api.get('/'))).toBe(mapped);
    expect(sent).toHaveLength(1);
    expect(onGiveUp).toHaveBeenCalledWith(
      expect.objectContaining({ reason: 'not-retryable', error: mapped }),
    );
  });

  test.each([
    ['unwrapped', (response) => response.data.number],
    ['copied', (response) => ({ ...response })],
    ['edited in place', (response) => Object.assign(response, { data: null })],
    ['turned into an error', raise(mapped)],
  ])('shouldRetryResult gets the raw response, though it was %s', async (_, handler) => {
    const { api, sent } = scripted(
      [200],
      { shouldRetryResult: ({ data }) => data.number < 3 },
      onResponse(handler),
    );
    await finish(api.get('/').catch(() => {}));
    expect(sent).toHaveLength(3);
  });

  test.each([
    { name: 'passed on', handler: (error) => Promise.reject(error), attempts: 4 },
    { name: 'replaced', handler: raise(mapped), attempts: 1 },
    { name: 'swallowed', handler: () => ({ ok: false }), attempts: 1 },
  ])(
    "a POST's 429 counts as not applied only if it reaches us as it was: $name",
    async ({ handler, attempts }) => {
      const { api, sent } = scripted([429], {}, onResponse(null, handler));
      await finish(api.post('/').catch(() => {}));
      expect(sent).toHaveLength(attempts);
    },
  );

  test('a replay from among them is a call of its own, and is not multiplied', async () => {
    const replay = (error) =>
      error.config.replayed ? Promise.reject(error) : api({ ...error.config, replayed: true });
    const { api, sent } = scripted([503], {}, onResponse(null, replay));
    expect(stopReason(await fail(api.get('/')))).toBe('retries-exhausted');
    expect(sent).toHaveLength(5);
  });
});

describe('a request interceptor that throws', () => {
  const thrown = new axios.AxiosError('token', 'ECONNRESET', {});

  test('ends the call, even with an error that looks transient', async () => {
    const handler = jest.fn(raise(thrown));
    const { api, sent } = scripted([200], {}, onRequest(handler));
    expect(await fail(api.get('/'))).toBe(thrown);
    expect(handler).toHaveBeenCalledTimes(1);
    expect(sent).toHaveLength(0);
  });

  test.each([undefined, { synchronous: true }])(
    'is heard by the earlier error handlers if it is later: %j',
    async (options) => {
      const { api, order, sent } = traced([200], options);
      onRequest(raise(thrown), null, options)(api);
      expect(await fail(api.get('/'))).toBe(thrown);
      expect(order()).toBe('!a !b !y !z');
      expect(sent).toHaveLength(0);
    },
  );

  test('sends nothing if it is synchronous in a chain that is not', async () => {
    const { api, sent } = scripted([200], {}, onRequest(raise(thrown), jest.fn(), { synchronous: true }));
    onRequest((config) => config)(api);
    expect(await fail(api.post('/'))).toBe(thrown);
    expect(sent).toHaveLength(0);
  });

  test('can be recovered from by an earlier one', async () => {
    const { api } = scripted(
      [200],
      {},
      onRequest(null, (error) => error.config),
    );
    onRequest((config) => Promise.reject({ config }))(api);
    expect((await finish(api.get('/'))).status).toBe(200);
  });
});

test('the count does not depend on an interceptor keeping our state', async () => {
  const tamper = ({ url, method, headers, adapter, validateStatus, retryState }) => {
    retryState.attempts = 0;
    return { url, method, headers, adapter, validateStatus };
  };
  const { api, sent } = scripted([503], {}, onRequest(tamper));
  expect(stopReason(await fail(api.get('/')))).toBe('retries-exhausted');
  expect(sent).toHaveLength(4);
});

test('safety is decided by the method that was really sent', async () => {
  const { api } = scripted(
    [503],
    {},
    onRequest((config) => ({ ...config, method: 'POST' })),
  );
  expect(stopReason(await fail(api.get('/')))).toBe('not-idempotent');
});

describe('attaching and detaching', () => {
  test('detach restores the instance, while a call under way finishes', async () => {
    const { api, detach, order, sent } = traced([503, 503, 200, 503]);
    const call = api.get('/');
    await flush();
    detach();
    detach();
    expect((await finish(call)).status).toBe(200);
    order();
    await fail(api.get('/'));
    expect(order()).toBe('z> y> b> a> !a !b !y !z');
    expect(sent).toHaveLength(4);
    for (const [side, manager] of Object.entries(api.interceptors)) {
      expect(Reflect.ownKeys(manager)).toEqual(Reflect.ownKeys(axios.create().interceptors[side]));
      expect(manager.handlers.filter(Boolean)).toHaveLength(4);
    }
  });

  test('a second attachment takes the place of the first, whose detach then does nothing', async () => {
    const { api, detach, order } = traced([503]);
    attachRetry(api, { retries: 1 });
    detach();
    await fail(api.get('/'));
    expect(order()).toBe('z> y> b> a> !a !b !y !z z> y> b> a> !a !b !y !z');
  });

  test('an attachment that is rejected leaves the earlier one in place', async () => {
    const { api, sent } = scripted([503]);
    expect(() => attachRetry(api, { retries: -1 })).toThrow();
    await fail(api.get('/'));
    expect(sent).toHaveLength(4);
  });

  test.each([
    ['response', 1],
    ['request', 4],
  ])('clearing the %s interceptors leaves %i attempts', async (side, attempts) => {
    const { api, sent } = scripted([503]);
    api.interceptors[side].clear();
    await fail(api.get('/'));
    expect(sent).toHaveLength(attempts);
  });

  test('a retry goes through the same instance', async () => {
    const { api, sent } = scripted([503, 200]);
    const buildChain = jest.spyOn(api.interceptors.request, 'forEach');
    await finish(api.delete('/a'));
    expect(sent).toHaveLength(2);
    expect(buildChain).toHaveBeenCalledTimes(2);
  });

  test('an instance made from an attached one is not attached', async () => {
    const { api, sent } = scripted([503]);
    await fail(api.create().get('/'));
    expect(sent).toHaveLength(1);
  });

  const withoutRunWhen = () => {
    const api = axios.create(scriptedAdapter([200]));
    const { use } = api.interceptors.response;
    api.interceptors.response.use = (...handler) => use.apply(api.interceptors.response, handler.slice(0, 2));
    return api;
  };
  test.each([
    ['nothing', () => undefined],
    ['an object with no interceptors', () => ({ request() {} })],
    ['an axios that drops runWhen', withoutRunWhen],
  ])('attaching to %s gets a clear error', (_, make) => {
    expect(() => attachRetry(make())).toThrow(/^axios-attach-retry: attachRetry needs an axios instance/);
  });
});
