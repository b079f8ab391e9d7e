// Runs the first examples of the README against nock.
import { readFileSync, statSync } from 'node:fs';
import axios from 'axios';
import * as library from '../../src';
import { afterTest } from '../support/cleanup';
import { rejection, useRandom } from '../support/clock';
import { exampleWith, runAsyncExample } from '../support/manual';
import { nock } from '../support/nock';

const ORIGIN = 'https://api.example.com';

const run = (page, marker, names) => runAsyncExample(exampleWith(page, marker), names);

let api;
beforeEach(() => {
  nock.disableNetConnect();
  afterTest(() => nock.cleanAll());
  api = axios.create({ baseURL: ORIGIN, proxy: false });
});

test('log prints the lines that the README shows', async () => {
  const lines = [];
  useRandom(() => 0.5);
  nock(ORIGIN).get('/report').reply(503).get('/report').reply(200).post('/orders').reply(503);
  await run('README.md', 'log: (line)', { api, console: { warn: (line) => lines.push(line) } });
  await api.get('/report');
  const error = await rejection(api.post('/orders'));
  expect(readFileSync(`${__dirname}/../../README.md`, 'utf8')).toContain(`text\n${lines.join('\n')}\n\``);
  expect(error.config.retryState).toEqual({ attempts: 1, history: [], stopReason: 'not-idempotent' });
});

test('shouldRetry adds a status to the usual ones', async () => {
  nock(ORIGIN).get('/').reply(423).get('/').reply(503).get('/').reply(404);
  await run('README.md', '423', { api });
  const error = await rejection(api.get('/', { retry: { delay: 0 } }));
  expect(error.config.retryState.attempts).toBe(3);
});

test('the upload is sent whole each time, and its progress has a total', async () => {
  const { size } = statSync(__filename);
  const log = jest.fn();
  const server = nock(ORIGIN, { reqheaders: { 'content-length': String(size) } });
  for (const status of [503, 200])
    server.put('/files/report.pdf', readFileSync(__filename, 'utf8')).reply(status);
  library.attachRetry(api, { delay: 0 });
  await run('README.md', 'createReadStream', { api, path: __filename, console: { log } });
  expect(server.isDone()).toBe(true);
  expect(log).toHaveBeenLastCalledWith(`${size} of ${size} bytes`);
});
