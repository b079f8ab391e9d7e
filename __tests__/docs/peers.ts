// The libraries that docs/switching.md compares us with, and the means to run the same call on them and on us.
import { readFileSync } from 'node:fs';
import axios from 'axios';
import { createAuthRefresh } from 'axios-auth-refresh';
import axiosRetry from 'axios-retry';
import { buildSync } from 'esbuild';
import * as rax from 'retry-axios';
import typescript from 'typescript';
import * as library from '../../src';
import { finish, useFakeClock } from '../support/clock';
import { scriptedAdapter } from '../support/scripted';

/** jest runs CJS, and p-retry has only an ESM build. */
function loadEsm(name) {
  const stdin = {
    contents: `export * from '${name}'; export { default } from '${name}';`,
    resolveDir: __dirname,
  };
  const [bundle] = buildSync({ stdin, bundle: true, format: 'cjs', write: false }).outputFiles;
  const module = { exports: {} };
  new Function('module', bundle.text)(module);
  return module.exports;
}

export const { default: pRetry, makeRetriable, AbortError } = loadEsm('p-retry');

export const page = readFileSync(`${__dirname}/../../docs/switching.md`, 'utf8');

const globals = { ...library, axiosRetry, rax, pRetry, makeRetriable, AbortError, createAuthRefresh };

/** Runs statements from the page, with every library and the names in `scope` at hand. */
export function execute(code, scope = {}) {
  const names = { ...globals, ...scope };
  return new Function(...Object.keys(names), code)(...Object.values(names));
}

export const codeIn = (cell) => /`(.+?)`/.exec(cell)[1];

export const valueIn = (cell, scope = {}) => execute(`return ${codeIn(cell)}`, scope);

/** The options that a cell sets. A cell that starts with "No" sets none. */
export const optionsIn = (cell, scope = {}) =>
  cell.startsWith('No ') ? {} : execute(`return { ${codeIn(cell)} }`, scope);

/** The first block of code after some text, as JavaScript. */
export function blockAfter(text) {
  const [, source] = /```[jt]s\n(.*?)```/s.exec(page.split(text)[1]);
  return typescript.transpile(source, { target: 'es2022' });
}

/** The rows of the tables under a second-level heading, as lists of cells. */
export function rowsUnder(heading) {
  const section = page.split(/^## /m).find((text) => text.startsWith(`${heading}\n`));
  const tables = section.match(/(^\|.*\n)+/gm);
  const lines = tables.flatMap((table) => table.trim().split('\n').slice(2));
  return lines.map((line) =>
    line
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
}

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
    ending: error ? `rejects ${error.response?.status ?? error.code}` : `resolves ${result.status}`,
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
  return { ...outcome, requests, waits, ending: outcome.error ?? outcome.result };
}
