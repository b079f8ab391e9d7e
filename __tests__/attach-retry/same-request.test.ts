// A retry is the same request, whatever the caller and the interceptors do to their objects.
import http from 'node:http';
import { Readable } from 'node:stream';
import { inspect } from 'node:util';
import axios from 'axios';
import NodeForm from 'form-data';
import { attachRetry } from '../../src';
import { stubGlobal } from '../support/cleanup';
import { fail, finish, rejection, until, useFakeClock } from '../support/clock';
import { errorWith, never, scripted, stopReason } from '../support/scripted';
import { listen, startServer } from '../support/server';

class Cart {
  items = [{ sku: 1 }];
  clear() {
    this.items.length = 0;
  }
}

class Price {
  #cents = 1;
  get cents() {
    return this.#cents;
  }
  set cents(value) {
    this.#cents = value;
  }
  toJSON() {
    return { cents: this.#cents };
  }
}

/** Like a date library's object: public fields, a toJSON, and a shared helper that is not data. */
class LibraryDate {
  date = new Date(0);
  locale = new Cart();
  toJSON() {
    return this.date.toJSON();
  }
}

function withHiddenToJson() {
  const user = { name: 'a', password: 'secret' };
  return Object.defineProperty(user, 'toJSON', { value: () => ({ name: user.name }) });
}

const onRequest = (edit) => (api) => api.interceptors.request.use((config) => edit(config) ?? config);

const CHANGED = "The request can't be retried, because an instance of a class in it has changed";

const styles = [
  { name: 'no interceptor' },
  { name: 'an interceptor that leaves the body alone', before: onRequest(() => {}) },
  { name: 'one that reads it', reads: true, before: onRequest((config) => ({ ...config })) },
  { name: 'an onRetry that logs it', logs: true },
];

describe.each(styles)('with $name', ({ logs, reads, before }) => {
  /** Makes a call that takes three attempts. `edit` runs during each wait. */
  async function sentAfter(config, edit) {
    const { url, requests } = await startServer([503, 503, 200]);
    const api = axios.create({ baseURL: url });
    before?.(api);
    const onRetry = (event) => {
      if (logs) JSON.stringify(event.config);
      setTimeout(edit);
    };
    attachRetry(api, { delay: 5, jitter: 0, onRetry });
    await api.request({ url: '/', method: 'put', ...(typeof config === 'function' ? config(url) : config) });
    return requests.map(({ url, headers, body }) => `${url} ${headers['content-type']} ${body}`);
  }
  const thrice = (text) => Array(3).fill(expect.stringMatching(text));

  test.each([
    {
      name: 'a Date',
      make: () => new Date(0),
      edit: (date) => date.setTime(5),
      expected: /"1970-01-01T00:00:00.000Z"/,
    },
    { name: 'a row', make: () => ({ n: 1 }), edit: (row) => (row.n += 1), expected: /\[{"n":1}\]$/ },
    {
      name: 'an instance of a class',
      make: () => new Cart(),
      edit: (cart) => cart.clear(),
      expected: /\[{"items":\[{"sku":1}\]}\]$/,
    },
    {
      name: 'one with a toJSON',
      make: () => new LibraryDate(),
      edit: ({ date }) => date.setTime(5),
      expected: /"1970-01-01T00:00:00.000Z"/,
    },
    {
      name: 'an object with a hidden toJSON',
      make: withHiddenToJson,
      edit: () => {},
      expected: /\[{"name":"a"}\]$/,
    },
  ])('$name in the body is resent as it was', async ({ make, edit, expected }) => {
    const value = make();
    const sent = await sentAfter({ data: [value] }, () => edit(value));
    expect(sent).toEqual(thrice(expected));
    expect(new Set(sent).size).toBe(1);
  });

  test.each([
    {
      name: 'private fields',
      make: () => new Price(),
      edit: (price) => (price.cents += 1),
      expected: /\[{"cents":1}\]$/,
    },
    {
      name: 'a hidden toJSON',
      make: withHiddenToJson,
      edit: (user) => (user.name = 'b'),
      expected: /\[{"name":"a"}\]$/,
    },
  ])('a change behind $name is never sent', async ({ make, edit, expected }) => {
    const value = make();
    const sending = sentAfter({ data: [value] }, () => edit(value));
    if (reads) await expect(sending).rejects.toThrow(CHANGED);
    else expect(await sending).toEqual(thrice(expected));
  });

  test.each([
    { name: 'a Date', make: () => new Date(0), edit: (date) => date.setTime(5) },
    { name: 'a list of rows', make: () => [{ n: 1 }], edit: ([row]) => (row.n += 1) },
    { name: 'an instance of a class', make: () => new Cart(), edit: (cart) => cart.clear() },
    { name: "a date library's object", make: () => new LibraryDate(), edit: ({ date }) => date.setTime(5) },
    { name: 'a Set', make: () => new Set([1]), edit: (set) => set.add(2) },
    { name: 'a Map', make: () => new Map([[1, 2]]), edit: (map) => map.clear() },
  ])('$name in the query or in a form is resent as it was', async ({ make, edit }) => {
    const value = make();
    const serialize = (params) => JSON.stringify(params.value[Symbol.iterator] ? [...params.value] : params);
    const headers = { 'content-type': 'application/x-www-form-urlencoded' };
    const config = { params: { value }, paramsSerializer: serialize, data: { value }, headers };
    expect(new Set(await sentAfter(config, () => edit(value))).size).toBe(1);
  });

  test.each(['url', 'baseURL'])('a URL object as the %s is resent as it was', async (key) => {
    let given;
    const config = (url) => ({ baseURL: '', url: '', [key]: (given = new URL(`${url}/rows/1`)) });
    expect(await sentAfter(config, () => (given.pathname = '/rows/2'))).toEqual(thrice(/^\/rows\/1 /));
  });
});

describe('an interceptor that edits the body in place', () => {
  class Order {
    #currency = 'EUR';
    cents = 1;
    describe() {
      return `${this.cents} ${this.#currency}`;
    }
  }

  const toCents = onRequest(({ data }) => void (data.cents *= 100));

  test('does so once to a class with public fields', async () => {
    const { api, sent } = scripted([503, 503, 200], { delay: 0 }, toCents);
    await api.put('/', new Order());
    expect(sent.map(({ data }) => data)).toEqual(Array(3).fill('{"cents":100}'));
  });

  test('stops the retries if it changes private state, which cannot be put back', async () => {
    const { api, sent } = scripted([503, 200], { delay: 0 }, toCents);
    const error = await rejection(api.put('/', new Price()));
    expect(stopReason(error)).toBe('body-not-replayable');
    expect(sent.map(({ data }) => data)).toEqual(['{"cents":100}']);
  });

  test('does so once to a class that holds one with private state', async () => {
    const { api, sent } = scripted([503, 200], { delay: 0 }, toCents);
    await api.put('/', Object.assign(new Order(), { tip: new Price() }));
    expect(sent.map(({ data }) => data)).toEqual(Array(2).fill('{"cents":100,"tip":{"cents":1}}'));
  });

  test('never has an edit dropped: one to an instance on a retry alone ends the call', async () => {
    const stamp = onRequest(
      ({ data, retryState }) => void (retryState.attempts > 1 && (data.isRetry = true)),
    );
    const { api, sent } = scripted([503, 200], { delay: 0 }, stamp);
    await expect(api.put('/', new Order())).rejects.toThrow(CHANGED);
    expect(sent).toHaveLength(1);
  });

  test('can give each attempt a new value', async () => {
    const { api, sent } = scripted(
      [503, 200],
      { delay: 0 },
      onRequest(({ data, retryState }) => void (data.nonce = retryState.attempts)),
    );
    await api.put('/', new Order());
    expect(sent.map(({ data }) => data)).toEqual(['{"cents":1,"nonce":1}', '{"cents":1,"nonce":2}']);
  });

  test("can use an unchanged instance's private state on a retry", async () => {
    const { api, sent } = scripted(
      [503, 200],
      { delay: 0 },
      onRequest((config) => ({ ...config, data: config.data.describe() })),
    );
    await api.put('/', new Order());
    expect(sent.map(({ data }) => data)).toEqual(['1 EUR', '1 EUR']);
  });

  test('gets what was sent, if it first looks at the body on a retry', async () => {
    const rows = [{ n: 1 }];
    const stamp = onRequest((config) => void (config.retryState.attempts > 1 && config.data.push('again')));
    const { api, sent } = scripted([503, 200], { delay: 0, onRetry: () => (rows[0].n = 2) }, stamp);
    await api.put('/', rows);
    expect(sent[1].data).toBe('[{"n":1},"again"]');
  });
});

test("onRetry's edits to a class instance, a form and the query apply", async () => {
  const onRetry = ({ config: { data, params } }) => {
    if (data.append) data.append('b', '2');
    else data.clear();
    params.page += 1;
  };
  const { api, sent } = scripted([503, 200, 503, 200], { delay: 0, onRetry });
  for (const data of [new Cart(), new URLSearchParams('a=1')])
    await api.put('/', data, { params: { page: 1 } });
  expect(sent[1].data).toBe('{"items":[]}');
  expect(sent[3].data).toBe('a=1&b=2');
  expect(sent[1].params).toEqual({ page: 2 });
});

test("onRetry's edit to private state that only a transform reads applies", async () => {
  class Cursor {
    #page = 1;
    advance = () => (this.#page += 1);
    page = () => this.#page;
  }
  const { api, sent } = scripted([503, 200], { delay: 0, onRetry: ({ config }) => config.data.advance() });
  await api.put('/', new Cursor(), { transformRequest: (cursor) => `page ${cursor.page()}` });
  expect(sent.map(({ data }) => data)).toEqual(['page 1', 'page 2']);
});

test('a binary body is made again from the fields that its instance had', async () => {
  const cart = new Cart();
  const { api, sent } = scripted([503, 200], { delay: 0, onRetry: () => cart.clear() });
  await api.put('/', cart, { transformRequest: ({ items }) => Buffer.from([items.length]) });
  expect(sent.map(({ data }) => [...data])).toEqual([[1], [1]]);
});

test('private state in a binary body that has changed, and cannot be restored, ends the call', async () => {
  const price = new Price();
  const { api, sent } = scripted([503, 200], { delay: 0, onRetry: () => (price.cents += 1) });
  const error = await rejection(
    api.put('/', price, { transformRequest: (data) => Buffer.from([data.cents]) }),
  );
  expect(error.message).toBe(CHANGED);
  expect(sent).toHaveLength(1);
});

describe('with an interceptor that reads the body,', () => {
  class Day {
    #number = 1;
    next = () => (this.#number += 1);
    toString() {
      return `day ${this.#number}`;
    }
  }
  class Stamped {
    toJSON = () => Math.random();
  }
  const withHiddenParent = () => {
    const cart = new Cart();
    cart.items.push(Object.defineProperty(new Cart(), 'parent', { value: cart }));
    return cart;
  };

  test.each([
    {
      name: 'private state that only toString shows',
      make: () => new Day(),
      edit: (day) => day.next(),
      serialize: String,
    },
    {
      name: 'a toJSON that never gives the same twice',
      make: () => new Stamped(),
      edit: () => {},
      serialize: JSON.stringify,
    },
    {
      name: 'an Error that changes',
      make: () => Object.assign(new Error('a'), { n: 1 }),
      edit: (error) => (error.n += 1),
      serialize: JSON.stringify,
    },
  ])('an object with $name is sent once', async ({ make, edit, serialize }) => {
    const value = make();
    const { api, sent } = scripted(
      [503, 200],
      { delay: 0, onRetry: () => void edit(value) },
      onRequest((config) => ({ ...config })),
    );
    await rejection(api.put('/', value, { transformRequest: (data) => serialize(data) }));
    expect(sent).toHaveLength(1);
  });

  const show = (value) => inspect(value, { depth: 4 }) + String(value);

  test.each([
    {
      name: 'a hidden field that leads back',
      make: withHiddenParent,
      edit: (cart) => cart.clear(),
      serialize: JSON.stringify,
    },
    {
      name: 'a BigInt',
      make: () => Object.assign(new Cart(), { id: 1n }),
      edit: (cart) => (cart.id += 1n),
      serialize: show,
    },
    {
      name: 'a cycle',
      make: (cart = new Cart()) => Object.assign(cart, { self: cart }),
      edit: (cart) => cart.clear(),
      serialize: show,
    },
    {
      name: 'a Set',
      make: () => Object.assign(new Cart(), { ids: new Set([1]) }),
      edit: ({ ids }) => ids.add(2),
      serialize: show,
    },
    {
      name: 'a Map of rows',
      make: () => new Map([[1, { n: 1 }]]),
      edit: (map) => (map.get(1).n += 1),
      serialize: show,
    },
  ])(
    'an object with $name is sent, and resent the same, in the body and in the query',
    async ({ make, edit, serialize }) => {
      const { url, requests } = await startServer([503, 200]);
      const value = make();
      const api = axios.create();
      onRequest((config) => ({ ...config }))(api);
      attachRetry(api, { delay: 0, onRetry: () => void edit(value) });
      const paramsSerializer = (params) => `q=${encodeURIComponent(serialize(params.value))}`;
      await api.put(url, value, {
        transformRequest: (data) => serialize(data),
        params: { value },
        paramsSerializer,
      });
      expect(requests[1]).toMatchObject({ url: requests[0].url, body: requests[0].body });
    },
  );
});

test("objects of classes under the application's own keys are the caller's own on every attempt", async () => {
  const store = new Map();
  const context = new (class {})();
  const count = onRequest((config) => void config.meta.store.set(config.retryState.attempts, config.context));
  await scripted([503, 200], { delay: 0 }, count).api.get('/', { meta: { store }, context });
  expect([...store.values()].map((value) => value === context)).toEqual([true, true]);
});

test('a binary body made from private state that an interceptor has changed is not resent', async () => {
  const { api } = scripted(
    [503],
    { delay: 0 },
    onRequest(({ data }) => void (data.cents *= 100)),
  );
  const error = await rejection(
    api.put('/', new Price(), { transformRequest: (data) => Buffer.from([data.cents]) }),
  );
  expect(error.status).toBe(503);
  expect(stopReason(error)).toBe('body-not-replayable');
});

test('a body that nothing looks at is walked once by axios, and not by us, until there is a retry to make', async () => {
  const read = jest.fn(() => 1);
  const rows = [Object.defineProperty({}, 'n', { get: read, enumerable: true })];
  const { api, sent } = scripted(
    [400, 503, 503, 200],
    { delay: 0, onGiveUp() {} },
    onRequest(() => {}),
  );
  await rejection(api.put('/', rows));
  await api.put('/', rows);
  expect(read).toHaveBeenCalledTimes(2);
  expect(sent[3].data).toBe('[{"n":1}]');
});

test("React Native's URLSearchParams, which cannot be made from a string, is copied whole", async () => {
  class NativeParams extends URLSearchParams {
    constructor() {
      super();
    }
  }
  stubGlobal('URLSearchParams', NativeParams);
  const data = new NativeParams();
  data.append('a', '1');
  const { api, sent } = scripted([503, 200], { delay: 0 });
  await api.put('/', data);
  expect(sent.map(({ data }) => data)).toEqual(['a=1', 'a=1']);
});

describe('a part that can be read only once', () => {
  const stream = () => Readable.from(['payload']);
  const fileLike = (source = stream()) => Object.assign(new File([], 'a.txt'), { stream: () => source });
  const inForm = (form, part) => {
    form.append('file', part);
    return form;
  };
  const multipart = { 'content-type': 'multipart/form-data' };

  test.each([
    ['a file-like object in a FormData', () => ({ data: inForm(new FormData(), fileLike()) })],
    ['a Blob with a stream() of its own', () => ({ data: Object.assign(new Blob([]), { stream }) })],
    ['a function in a form-data form', () => ({ data: inForm(new NodeForm(), (next) => next(stream())) })],
    [
      'a stream in a model with a toJSON',
      () => ({ data: Object.assign(new Price(), { file: stream() }), headers: multipart }),
    ],
    [
      'a stream in a Map',
      () => ({ data: new Map([['file', stream()]]), transformRequest: (data) => data.get('file') }),
    ],
    ['a stream that a transform makes', () => ({ data: {}, transformRequest: () => stream() })],
    [
      'a generator',
      () => ({ data: { rows: ['a'].values() }, transformRequest: ({ rows }) => [...rows].join() }),
    ],
  ])('is not resent: %s', async (_, config) => {
    const { api, sent } = scripted([503, 200], { delay: 0 });
    const error = await rejection(api.request({ method: 'put', ...config() }));
    expect(stopReason(error)).toBe('body-not-replayable');
    expect(sent).toHaveLength(1);
  });
});

test.each([
  { name: 'that is retried', body: () => Buffer.alloc(2 ** 25), config: {} },
  {
    name: 'whose response is a stream',
    body: () => Buffer.alloc(2 ** 25),
    config: { responseType: 'stream' },
  },
  {
    name: 'that is not retried',
    body: () => Readable.from(Array(512).fill(Buffer.alloc(2 ** 16))),
    config: {},
  },
])('a 503 that comes before the end of an upload $name frees its socket', async ({ body, config }) => {
  const server = http.createServer((request, response) =>
    response.writeHead(503, { 'content-length': 0 }).flushHeaders(),
  );
  const { url } = await listen(server);
  const httpAgent = new http.Agent({ keepAlive: true, maxSockets: 1 });
  const api = axios.create({ httpAgent, ...config });
  attachRetry(api, { delay: 0, retries: 1 });
  const { response } = await rejection(api.put(url, body()));
  response.data.destroy?.();
  await until(() => Object.keys(httpAgent.sockets).length === 0);
  expect(response.status).toBe(503);
});

describe('an attempt that ends without showing us its config', () => {
  const reset = () => Promise.reject(errorWith({ code: 'ECONNRESET' }));

  test.each([
    ['our timeout, which its adapter ignores', never],
    ["a custom adapter's own error", reset],
  ])('is retried with the body as it was sent, after %s', async (_, step) => {
    useFakeClock();
    const row = { price: 1 };
    const failures = [];
    const editLater = () => {
      row.price += 1;
      return step();
    };
    const onRetry = ({ error }) => failures.push(error);
    const { api, sent } = scripted([editLater, editLater, 200], { timeout: 100, onRetry });
    await finish(api.put('/', [row]));
    expect(sent.map(({ data }) => data)).toEqual(Array(3).fill('[{"price":1}]'));
    expect(failures).toHaveLength(2);
  });

  test("gives the timeout's error the serialised body, as axios does", async () => {
    useFakeClock();
    const { api } = scripted([never], { timeout: 100, retries: 1 });
    const { config } = await fail(api.put('/', { price: 1 }));
    expect(config.data).toBe('{"price":1}');
  });
});

describe.each(['data', 'params'])('an interceptor that replaces %s with values from an instance', (part) => {
  class Hidden {
    #cents = 1;
    raise() {
      this.#cents += 1;
    }
    read() {
      return this.#cents;
    }
  }
  class Printed extends Hidden {
    toString() {
      return String(this.read());
    }
  }
  const inPlace = (config) => void (config[part] = { cents: config[part].price.read() });
  const onCopy = (config) => ({ ...config, [part]: { cents: config[part].price.read() } });

  describe.each([
    ['in place', inPlace],
    ['on a copy', onCopy],
    ['one level down', (config) => void (config[part].price = config[part].price.read())],
  ])('%s', (_, replace) => {
    test.each([Hidden, Printed])('never sends what a %p became during the wait', async (Class) => {
      useFakeClock();
      const price = new Class();
      const onRetry = () => void setTimeout(() => price.raise());
      const { api, sent } = scripted([503, 200], { onRetry }, onRequest(replace));
      const error = await fail(api.request({ method: 'put', [part]: { price } }));
      expect(error.code).toBe('ERR_REQUEST_CHANGED');
      expect(sent).toHaveLength(1);
    });

    test('is retried if the instance stays as it was', async () => {
      const { api, sent } = scripted([503, 200], { delay: 0 }, onRequest(replace));
      await api.request({ method: 'put', [part]: { price: new Hidden() } });
      expect(sent[1][part]).toEqual(sent[0][part]);
    });
  });

  test('may add a new value on each attempt, if it sends the instance itself beside that', async () => {
    const wrap = (config) =>
      void (config[part] = { payload: config[part], nonce: config.retryState.attempts });
    const { api } = scripted([503, 200], { delay: 0 }, onRequest(wrap));
    expect((await api.request({ method: 'put', [part]: new Hidden() })).status).toBe(200);
  });

  test('may add a new value on each attempt, if the instance has no private fields', async () => {
    const stamp = (config) => void (config[part] = { ...config[part], nonce: config.retryState.attempts });
    const { api, sent } = scripted([503, 200], { delay: 0 }, onRequest(stamp));
    await api.request({ method: 'put', [part]: new Cart() });
    expect(JSON.stringify(sent[1][part])).toMatch(/nonce.*:2/);
  });
});

test("a buffer in an instance isn't serialised to see if it has changed", async () => {
  const toJSON = jest.spyOn(Buffer.prototype, 'toJSON');
  const upload = Object.assign(new Cart(), { bytes: Buffer.from('file') });
  await scripted([503, 200], { delay: 0 }).api.put('/', upload, { transformRequest: ({ bytes }) => bytes });
  expect(toJSON).not.toHaveBeenCalled();
});

test.each([{}, { timeout: 1000 }])(
  "an adapter's config has hasOwnProperty, with the options %j",
  async (options) => {
    const { api, sent } = scripted([503, 200], { delay: 0, ...options });
    await api.put('/', { price: 1 });
    expect(sent.map(({ config }) => typeof config.hasOwnProperty)).toEqual(['function', 'function']);
  },
);
