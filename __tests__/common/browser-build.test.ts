// The browser build has none of src/node. If it meets Node's objects all the same, it must stay on the safe side.
import { Readable } from 'node:stream';
import axios from 'axios';
import NodeForm from 'form-data';
import { attachRetry, retry, wrapFetch } from '../../src';
import { rejection } from '../support/clock';
import { stopReason } from '../support/scripted';
import { hangUp, reset, startServer, truncate } from '../support/server';

jest.mock('../../src/node/index', () => jest.requireActual('../../src/node/browser-stub'));

async function setUp(steps) {
  const server = await startServer(steps);
  const api = axios.create({ baseURL: server.url });
  attachRetry(api, { delay: 0 });
  return { api, ...server };
}

const form = (part) => {
  const made = new NodeForm();
  made.append('file', part, 'a.txt');
  return made;
};

test('its stub has every export of the real thing', () => {
  expect(Object.keys(jest.requireActual('../../src/node/browser-stub')).sort()).toEqual(
    Object.keys(jest.requireActual('../../src/node/index')).sort(),
  );
});

test('a GET is retried', async () => {
  const { api } = await setUp([reset, 503, 200]);
  expect((await api.get('/')).data).toBe('answer 3');
});

describe("under Node's fetch", () => {
  test('a GET is retried after a reset and a hang-up', async () => {
    const { url } = await startServer([reset, hangUp, 200]);
    const { status } = await wrapFetch({ delay: 0 })(url);
    expect(status).toBe(200);
  });

  test('a truncated body is fetched again', async () => {
    const { url } = await startServer([truncate, 200]);
    const text = await retry(async () => (await fetch(url)).text(), { delay: 0 });
    expect(text).toBe('answer 2');
  });

  test('a POST is not repeated after a reset', async () => {
    const { url, requests } = await startServer([reset, 200]);
    await rejection(wrapFetch({ delay: 0 })(url, { method: 'POST' }));
    expect(requests).toHaveLength(1);
  });
});

test.each([
  ['a stream', (api) => api.put('/', Readable.from(['payload']))],
  ['a form-data form of text', (api) => api.put('/', form('payload'))],
  ['one with a stream', (api) => api.put('/', form(Readable.from(['payload'])))],
  ['a stream in an object', (api) => api.putForm('/', { file: Readable.from(['payload']) })],
])('%s is sent once, whole', async (_, send) => {
  const { api, bodies } = await setUp([503, 200]);
  expect(stopReason(await rejection(send(api)))).toBe('body-not-replayable');
  expect(bodies()).toEqual([expect.stringContaining('payload')]);
});

test.each([
  [429, 1],
  [401, 2],
])('a POST that gets a %i is sent %i times', async (status, attempts) => {
  const { url, requests } = await startServer([status, 200]);
  await wrapFetch({ delay: 0, statusCodes: [status] })(url, { method: 'POST' });
  expect(requests).toHaveLength(attempts);
});
