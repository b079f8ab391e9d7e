// The libraries that docs/switching.md compares us with, and the means to run the same call on them and on us.
import { readFileSync } from 'node:fs';
import axios from 'axios';
import axiosRetry from 'axios-retry';
import * as rax from 'retry-axios';
import * as library from '../../src';
import { finish, useFakeClock, useRandom } from '../support/clock';
import { loadEsm } from '../support/manual';
import { errorWith, scriptedAdapter } from '../support/scripted';

export const { default: pRetry, makeRetriable, AbortError } = loadEsm('p-retry');

const page = readFileSync(`${__dirname}/../../docs/switching.md`, 'utf8');

const globals = { ...library, axiosRetry, rax, pRetry, makeRetriable, AbortError };

/** Runs statements from the page, with every library and the names in `scope` at hand. */
export function execute(code, scope = {}) {
  const names = { ...globals, ...scope };
  return new Function(...Object.keys(names), code)(...Object.values(names));
}

export const codeIn = (cell) => /`(.+?)`/.exec(cell)[1];

export const valueIn = (cell, scope = {}) => execute(`return ${codeIn(cell)}`, scope);

/** The options that a cell sets. A cell with no code sets none. */
export const optionsIn = (cell, scope = {}) =>
  cell.includes('`') ? execute(`return { ${codeIn(cell)} }`, scope) : {};

/** The rows, as lists of cells, of the table that has a piece of code. */
function rowsOfTableWith(code) {
  const lines = page
    .match(/(^\|.*\n)+/gm)
    .find((table) => table.includes(`\`${code}`))
    .trim()
    .split('\n')
    .slice(2);
  return lines.map((line) =>
    line
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
}

/** Makes a test of every row of one table. A row's check is the one whose key begins the code in its first cell. */
export function testRows(checks) {
  const keys = Object.keys(checks);
  const rows = rowsOfTableWith(keys[0]);
  const keyOf = ([first]) => keys.find((key) => codeIn(first).startsWith(key));
  test('the table has a row for each check, and no other', () =>
    expect(rows.map(keyOf).sort()).toEqual([...keys].sort()));
  test.each(rows.map((cells) => [codeIn(cells[0]), cells]))('%s', (_, cells) =>
    checks[keyOf(cells)](...cells),
  );
}

/** Makes a test of each claim about behaviour. */
export const testClaims = (claims) => test.each(Object.entries(claims))('%s', (_, check) => check());

// Each of these takes options, and gives a function that sets up an instance.
export const withUs = (options) => (api) => library.attachRetry(api, options);
export const withAxiosRetry = (options) => (api) => axiosRetry(api, options);
export const withRetryAxios = (options) => (api) => {
  api.defaults.raxConfig = { ...options };
  return rax.attach(api);
};

/** Runs a call on a new fake clock, and tells how and when it ended. */
export async function settle(start) {
  useFakeClock();
  const startedAt = performance.now();
  const outcome = await finish(
    start().then(
      (result) => ({ result }),
      (error) => ({ error }),
    ),
  );
  return { ...outcome, took: performance.now() - startedAt };
}

export const get = (api) => api.get('/a');

/** Makes a call on an instance whose adapter plays the steps. `send` also gets what `setUp` returned. */
export async function playHttp(setUp, steps, send = get) {
  const { adapter, sent, waits } = scriptedAdapter(steps);
  const api = axios.create({ baseURL: 'https://api.test', adapter });
  const outcome = await settle(() => send(api, setUp(api)));
  const { result, error } = outcome;
  return {
    ...outcome,
    sent,
    requests: sent.map(({ method, url, data, headers }) => ({ method, url, data, headers })),
    waits: waits(),
    summary: error ? `rejects ${error.response?.status ?? error.code}` : `resolves ${result.status}`,
  };
}

/** Gives `run` a function that plays the steps and repeats the last. An error is thrown, and a function is called. */
export async function playFunction(run, steps) {
  const times = [];
  const requests = [];
  async function fn(...parameters) {
    times.push(performance.now());
    requests.push({ self: this, parameters });
    const step = steps[Math.min(times.length, steps.length) - 1];
    if (step instanceof Error) throw step;
    return typeof step === 'function' ? step() : step;
  }
  const outcome = await settle(() => run(fn));
  const waits = times.slice(1).map((time, index) => time - times[index]);
  return { ...outcome, requests, waits, summary: outcome.error ?? outcome.result };
}

export const count = ({ requests }) => requests.length;
export const post = (api) => api.post('/a', 'payload');
export const both = async (play, theirs, ours) => [await play(theirs), await play(ours)];
export const failure = errorWith({});

/** `attempts` keeps two sides that both do nothing from passing. */
export function expectSame([theirs, ours], attempts) {
  expect(count(theirs)).toBe(attempts);
  expect(ours.requests).toEqual(theirs.requests);
  expect(ours.summary).toEqual(theirs.summary);
  // The libraries round a fraction of a millisecond in different ways.
  const rounded = ours.waits.map((wait, index) =>
    Math.abs(wait - theirs.waits[index]) <= 1 ? theirs.waits[index] : wait,
  );
  expect(rounded).toEqual(theirs.waits);
}

export async function forEachRandom(check) {
  for (const random of [0, 0.37, 0.999]) {
    useRandom(() => random);
    await check();
  }
}

/** Records what a hook logs and when, with an error as its message and a config as its URL. */
export function recorder() {
  const logged = [];
  const times = [];
  const log = (...values) => {
    logged.push(values.map((value) => value.message ?? value.url ?? value));
    times.push(performance.now());
  };
  return { log, logged, times };
}

export function abortAfter(time) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(failure), time);
  return controller.signal;
}

export const waitsOf = (runs) => runs.map(({ waits }) => waits);
