import { createReadStream } from 'node:fs';
import http from 'node:http';
import { PassThrough, Readable, Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import axios from 'axios';
import NodeForm from 'form-data';
import { attachRetry, rateLimit } from '../../src';
import {
  advance,
  fail,
  finish,
  rejection,
  sleep,
  until,
  useFakeClock,
  useTickingClock,
} from '../support/clock';
import { scripted, stopReason } from '../support/scripted';
import { endless, startServer } from '../support/server';

async function setUp(steps, options, config, before) {
  const server = await startServer(steps);
  const api = axios.create({ baseURL: server.url, ...config });
  before?.(api);
  attachRetry(api, { delay: 0, ...options });
  return { api, ...server };
}

function fill(form, ...more) {
  form.append('name', 'payload');
  for (const part of more) form.append('file', ...part);
  return form;
}

const stream = () => Readable.from(['payload']);

describe.each(['http', 'fetch'])('on the %s adapter', (adapter) => {
  test.each([
    ['an object', () => ({ name: 'payload' })],
    ['a string', () => 'payload'],
    ['a Buffer', () => Buffer.from('payload')],
    ['a Blob', () => new Blob(['payload'])],
    ['URLSearchParams', () => new URLSearchParams({ name: 'payload' })],
    ['FormData', () => fill(new FormData(), [new Blob(['bytes']), 'a.txt'])],
  ])('%s is resent whole', async (_, body) => {
    const { api, requests } = await setUp([503, 503, 200], {}, { adapter });
    await api.put('/', body());
    const [first, ...rest] = requests.map(({ body, headers }) => {
      const [type, boundary = '\0'] = headers['content-type'].split('boundary=');
      return [type, body.replaceAll(boundary, '')];
    });
    expect(first[1]).toContain('payload');
    expect(rest).toEqual([first, first]);
  });

  test('a stream is sent once', async () => {
    const { api, bodies } = await setUp([503, 200], {}, { adapter });
    const error = await rejection(
      api.put('/', adapter === 'http' ? stream() : new Blob(['payload']).stream()),
    );
    expect(error.status).toBe(503);
    expect(stopReason(error)).toBe('body-not-replayable');
    expect(bodies()).toEqual(['payload']);
  });

  test('a discarded stream is closed, and the delivered one is readable', async () => {
    const { api, requests } = await setUp(
      [endless(503), 503],
      { retries: 1 },
      { adapter, responseType: 'stream' },
    );
    const error = await rejection(api.get('/'));
    expect(await text(error.response.data)).toBe('answer 2');
    await until(() => requests[0].closed);
  });
});

test("a discarded stream that has stalled is closed on axios's fetch adapter, which wraps it if there is a signal", async () => {
  const { api, requests } = await setUp(
    [endless(503), 200],
    { deadline: 60_000 },
    { adapter: 'fetch', responseType: 'stream' },
  );
  await api.get('/');
  await until(() => requests[0].closed);
});

describe('a form-data form', () => {
  test('of strings and buffers is resent byte for byte', async () => {
    const { api, requests, bodies } = await setUp([503, 503, 200]);
    await api.put('/', fill(new NodeForm(), [Buffer.from('bytes'), 'a.txt'], [''], [7]));
    expect(bodies()[0]).toMatch(/payload[^]*a\.txt[^]*bytes/);
    expect(bodies()).toEqual(Array(3).fill(bodies()[0]));
    expect(requests[2].headers).toEqual(requests[0].headers);
  });

  test('gets the part that an earlier interceptor appends only once', async () => {
    const { api, bodies } = await setUp([503, 200], {}, {}, (api) =>
      api.interceptors.request.use((config) => {
        config.data.append('token', 'extra');
        return config;
      }),
    );
    await api.put('/', fill(new NodeForm()));
    expect(bodies().map((body) => body.match(/payload|extra/g).join())).toEqual([
      'payload,extra',
      'payload,extra',
    ]);
  });

  test('that axios makes from an object is made again', async () => {
    const { api, bodies } = await setUp([503, 200]);
    await api.putForm('/', { name: 'payload' });
    expect(bodies()[1]).toContain('payload');
  });

  test('that was sent before the call is not copied into an empty one', async () => {
    const form = fill(new NodeForm());
    form.resume();
    expect(stopReason(await rejection(scripted([503]).api.put('/', form)))).toBe('body-not-replayable');
  });
});

const setData = (make) => (api) =>
  api.interceptors.request.use((config) => Object.assign(config, { data: make(config.data) }));
const multipart = { headers: { 'content-type': 'multipart/form-data' } };

test.each([
  { name: 'in a form', body: () => fill(new NodeForm(), [stream(), 'a.txt']) },
  { name: 'deep in an object', body: () => ({ files: [stream()], name: 'x' }), config: multipart },
  { name: 'that an interceptor supplies', body: () => undefined, config: {}, before: setData(stream) },
  {
    name: 'that an interceptor puts in an object',
    body: () => undefined,
    config: multipart,
    before: setData(() => ({ file: stream() })),
  },
  {
    name: 'that an interceptor reads',
    body: stream,
    config: {},
    before: (api) =>
      api.interceptors.request.use(async (config) => ({ ...config, data: await text(config.data) })),
  },
])('a stream $name is sent once', async ({ body, config = {}, before }) => {
  const { api, bodies } = await setUp([503, 200], {}, config, before);
  expect(stopReason(await rejection(api.put('/', body())))).toBe('body-not-replayable');
  expect(bodies()).toEqual([expect.stringContaining('payload')]);
});

describe('body()', () => {
  test('makes the body of each attempt, and a discarded one is closed', async () => {
    const made = [];
    const body = async () => made[made.push(new PassThrough()) - 1];
    const { api, sent } = scripted([503, 200], { delay: 0 });
    await api.put('/', 'ignored', { retry: { body } });
    expect(sent.map(({ data }) => made.indexOf(data))).toEqual([0, 1]);
    expect(made.map(({ destroyed }) => destroyed)).toEqual([true, false]);
  });

  test('beside data uploads the file through an instance that is not attached, too', async () => {
    const { api, bodies } = await setUp([200]);
    await api.create().put('/', stream(), { retry: { body: stream } });
    expect(bodies()).toEqual(['payload']);
  });

  test.each([
    ['a stream', (file) => file],
    ['a form', (file) => fill(new NodeForm(), [file, 'a.txt'])],
    ['an object', (file) => ({ file })],
    ['an instance', (file) => Object.assign(new (class {})(), { doc: { file } })],
    ['an instance with a tag of its own', (file) => ({ file, [Symbol.toStringTag]: 'Upload' })],
    ['a nested object', (file) => ({ docs: [{ file }] })],
  ])('is sent in place of data that is %s, whose file is closed unread', async (_, wrap) => {
    const { api, bodies } = await setUp([503, 200]);
    const unused = stream();
    await api.put('/', wrap(unused), { retry: { body: stream } });
    expect(bodies()).toEqual(['payload', 'payload']);
    expect(unused).toMatchObject({ destroyed: true, readableDidRead: false });
  });

  describe.each([
    ['no wait', {}, () => {}],
    [
      'an async interceptor',
      {},
      (api) => api.interceptors.request.use((config) => sleep(20).then(() => config)),
    ],
    ['a queue', { use: [rateLimit({ limit: 1, per: 30 })] }, () => {}],
  ])('with %s before the attempt', (_, options, before) => {
    const open = () => createReadStream('no-such-file');

    test.each([
      ['alone', () => undefined],
      ['beside data', open],
    ])('that opens a missing file, %s, rejects with ENOENT', async (_, data) => {
      const { api, bodies } = await setUp([200], options, {}, before);
      await api.get('/');
      expect((await rejection(api.put('/', data(), { retry: { body: open } }))).code).toBe('ENOENT');
      expect(bodies()).toEqual(['']);
    });
  });

  test("leaves open the streams in data that are no upload, such as a log or a model's connection", async () => {
    const { api } = await setUp([200]);
    const model = new (class {
      connection = stream();
    })();
    const log = new Writable();
    await api.put('/', { model, log }, { retry: { body: () => 'made' } });
    expect(log.destroyed).toBe(false);
    expect(model.connection.destroyed).toBe(false);
  });

  test.each([
    ['data itself', (model) => model],
    ['a member of data', (model) => ({ model })],
  ])('leaves open the stream of a model that serialises itself, and is %s', async (_, wrap) => {
    const { api } = await setUp([200]);
    const model = { connection: stream(), toJSON: () => ({ id: 1 }) };
    await api.put('/', wrap(model), { retry: { body: () => 'made' } });
    expect(model.connection.destroyed).toBe(false);
  });

  test('closes the file of a model with a toJSON that is sent as a form', async () => {
    const { api } = await setUp([200]);
    const unused = { file: stream(), toJSON: () => 1 };
    await api.putForm('/', unused, { retry: { body: () => ({ file: stream() }) } });
    expect(unused.file.destroyed).toBe(true);
  });

  test('beside a Buffer does not search its bytes for streams', async () => {
    const { api, bodies } = await setUp([200]);
    const read = jest.fn();
    const data = Object.defineProperty(Buffer.from('unused'), 'member', { enumerable: true, get: read });
    await api.put('/', data, { retry: { body: () => 'made' } });
    expect(bodies()).toEqual(['made']);
    expect(read).not.toHaveBeenCalled();
  });

  test('that opens a missing file deep in a form, beside the same as data, rejects with ENOENT', async () => {
    const { api } = await setUp([200]);
    const open = () => ({ doc: { file: createReadStream('no-such-file') } });
    expect((await rejection(api.putForm('/', open(), { retry: { body: open } }))).code).toBe('ENOENT');
  });

  test('that opens a missing file in a model with a toJSON, beside the same as data, rejects with ENOENT', async () => {
    const { api } = await setUp([200]);
    const open = () => ({ file: createReadStream('no-such-file'), toJSON: () => 1 });
    expect((await rejection(api.putForm('/', open(), { retry: { body: open } }))).code).toBe('ENOENT');
  });

  test('has its last stream closed when the call fails', async () => {
    const made = new PassThrough();
    await rejection(
      scripted(['ECONNREFUSED']).api.put('/', null, { retry: { retries: 0, body: () => made } }),
    );
    expect(made.destroyed).toBe(true);
  });

  test.each([
    ['an object', (file) => ({ file })],
    ['a new form', (file) => fill(new NodeForm(), [file, 'a.txt'])],
  ])('that puts the same stream in %s again fails the call, and does not hang', async (_, wrap) => {
    const { api } = await setUp([503, 200]);
    const same = stream();
    await expect(api.putForm('/', undefined, { retry: { body: () => wrap(same) } })).rejects.toThrow(
      'sent already',
    );
  });

  test('that returns the same stream again fails the call, with no empty upload', async () => {
    const { api, bodies } = await setUp([503, 200]);
    const same = stream();
    await expect(api.put('/', undefined, { retry: { body: () => same } })).rejects.toThrow('sent already');
    expect(bodies()).toEqual(['payload']);
  });
});

test.each([
  { name: 'longer', data: 'a much longer body' },
  { name: 'shorter', data: 'x' },
  { name: 'of another type', data: { a: 1 }, sent: '{"a":1}', type: 'application/json' },
])(
  'a body that onRetry makes $name gets its own length and type',
  async ({ data, sent = data, type = 'application/x-www-form-urlencoded' }) => {
    const { api, requests } = await setUp([503, 200], { onRetry: ({ config }) => (config.data = data) });
    await api.put('/', 'first');
    expect(requests[1]).toMatchObject({ body: sent, headers: { 'content-type': type } });
  },
);

test('a transformRequest that edits the body and the headers in place does so once for each attempt', async () => {
  const transformRequest = (data, headers) => {
    headers.set('trail', `${headers.get('trail')}+`);
    return String((data.cents *= 100));
  };
  for (const transforms of [
    transformRequest,
    [transformRequest],
    [transformRequest, ...axios.defaults.transformRequest],
  ]) {
    const { api, sent } = scripted([503, 503, 200], { delay: 0 });
    await api.put('/', { cents: 3 }, { transformRequest: transforms, headers: { trail: 'a' } });
    expect(sent.map(({ data, headers }) => data + headers.trail)).toEqual(['300a+', '300a+', '300a+']);
  }
});

test.each([
  {
    name: 'an object in an array',
    make: () => ({ data: { rows: [{ n: 1 }] } }),
    edit: ({ data }) => (data.rows[0].n = 2),
  },
  {
    name: 'the same, form-encoded',
    make: () => ({
      data: { rows: [{ n: 1 }] },
      headers: { 'content-type': 'application/x-www-form-urlencoded' },
    }),
    edit: ({ data }) => (data.rows[0].n = 2),
  },
  {
    name: 'URLSearchParams as the body',
    make: () => ({ data: new URLSearchParams('n=1') }),
    edit: ({ data }) => data.set('n', 2),
  },
  {
    name: 'URLSearchParams as the query',
    make: () => ({ params: new URLSearchParams('n=1') }),
    edit: ({ params }) => params.set('n', 2),
  },
])('a retry does not see what the caller has since done to $name', async ({ make, edit }) => {
  const { api, requests } = await setUp([503, 200]);
  const config = make();
  const call = api.request({ url: '/', method: 'put', ...config });
  edit(config);
  await call;
  expect(requests[1]).toMatchObject({ url: requests[0].url, body: requests[0].body });
});

test.each([
  ['at the top of a form', (file) => ({ file })],
  ['deep in a form', (file) => ({ docs: [{ file }] })],
  ['in a model with a toJSON', (file) => ({ file, toJSON: () => 1 })],
])('a missing file %s rejects with ENOENT, though the call has to queue', async (_, wrap) => {
  const { api, bodies } = await setUp([200], { use: [rateLimit({ limit: 1, per: 30 })] });
  await api.get('/');
  expect((await rejection(api.putForm('/', wrap(createReadStream('no-such-file'))))).code).toBe('ENOENT');
  expect(bodies()).toEqual(['']);
});

test('an add-on leaves alone the failed stream of a model that goes as JSON', async () => {
  const { api, bodies } = await setUp([200], { use: [rateLimit()] });
  const log = stream().on('error', () => {});
  log.destroy(new Error('The disk is full'));
  await api.post('/', { log, toJSON: () => ({ id: 1 }) });
  expect(bodies()).toEqual(['{"id":1}']);
  expect(log.listenerCount('error')).toBe(1);
});

test('a model that serialises itself is resent, whatever it holds, and reaches onRetry as it is', async () => {
  const model = new (class {
    log = stream();
    toJSON() {
      return 1;
    }
  })();
  const onRetry = jest.fn();
  const { api, bodies } = await setUp([503, 200], { onRetry });
  await api.put('/', { model });
  expect(bodies()).toEqual(['{"model":1}', '{"model":1}']);
  expect(onRetry.mock.calls[0][0].config.data.model).toBe(model);
});

test('a hook that rethrows the error delivers a readable stream', async () => {
  const { api } = await setUp(
    [503],
    { onRetry: ({ error }) => Promise.reject(error) },
    { responseType: 'stream' },
  );
  expect(await text((await rejection(api.get('/'))).response.data)).toBe('answer 1');
});

describe('with a pool of one socket', () => {
  const config = () => ({ responseType: 'stream', httpAgent: new http.Agent({ maxSockets: 1 }) });

  test.each([{}, { maxContentLength: 1000 }])('a discarded stream frees it: %j', async (more) => {
    const { api } = await setUp([endless(503), 200], {}, { ...config(), ...more });
    expect(await text((await api.get('/')).data)).toBe('answer 2');
  });

  test('onRetry can use it', async () => {
    useTickingClock();
    const onRetry = async () => {
      // The 503's stream is closed once it has been unread for a second.
      setImmediate(() => jest.advanceTimersByTime(1000));
      return text((await api.get('/token')).data);
    };
    const { api, requests } = await setUp([endless(503), 200], { onRetry }, config());
    await api.get('/');
    expect(requests.map(({ url }) => url)).toEqual(['/', '/token', '/']);
  });

  test('a hook that throws frees it', async () => {
    const { api } = await setUp([endless(503), 200], {}, config());
    await rejection(api.get('/', { retry: { shouldRetry: () => Promise.reject(new Error()) } }));
    expect((await api.get('/')).status).toBe(200);
  });
});

test('onRetry can read the stream that is about to be discarded', async () => {
  let read;
  const onRetry = ({ error }) => sleep(20).then(async () => (read = await text(error.response.data)));
  const { api } = await setUp([503, 200], { onRetry }, { responseType: 'stream' });
  await api.get('/');
  expect(read).toBe('answer 1');
});

test('a stream stays readable when a slow onRetry leaves no time for the wait', async () => {
  useFakeClock();
  const options = { delay: 4950, jitter: 0, deadline: 5300, onRetry: () => advance(400) };
  const { api } = await setUp([503], options, { responseType: 'stream' });
  const error = await rejection(api.get('/'));
  expect(stopReason(error)).toBe('deadline');
  expect(await text(error.response.data)).toBe('answer 1');
});

test.each([
  { name: 'closed if it is unread', options: {}, reads: false, closed: true },
  { name: 'left alone if it is being read', options: {}, reads: true, closed: false },
  { name: 'left alone under a deadline', options: { deadline: 60_000 }, reads: false, closed: false },
])('a second into a slow onRetry, a stream is $name', async ({ options, reads, closed }) => {
  useFakeClock();
  const data = new PassThrough();
  let destroyed;
  const onRetry = () => {
    if (reads) data.resume();
    return sleep(1500).then(() => (destroyed = data.destroyed));
  };
  await finish(
    scripted([{ status: 503, data }, 200], { onRetry, ...options })
      .api.get('/')
      .catch(() => {}),
  );
  expect(destroyed).toBe(closed);
});

test('a stream that arrives after the deadline is closed', async () => {
  useFakeClock();
  const data = new PassThrough();
  const { api } = scripted([200], { deadline: 20 }, (api) => api.interceptors.response.use(() => sleep(60)));
  await fail(api.get('/', { transformResponse: () => data }));
  await advance(60);
  expect(data.destroyed).toBe(true);
});
