// Expo's own fetch, from its published source. Only the native module under it is imitated, by Node's fetch.
import { EventEmitter } from 'node:events';
import { buildSync } from 'esbuild';
import { createBudget, refreshAuth, resumeDownloads, wrapFetch } from '../../src';
import { reply, startServer } from '../support/server';

class NativeResponse extends EventEmitter {
  /** As on a device, one that no request has filled has the status -1, and a body that never comes. */
  answer = undefined;
  get status() {
    return this.answer?.status ?? -1;
  }
  get statusText() {
    return this.answer?.statusText ?? '';
  }
  get url() {
    return this.answer?.url ?? '';
  }
  get redirected() {
    return this.answer?.redirected ?? false;
  }
  get _rawHeaders() {
    return [...(this.answer?.headers ?? [])];
  }
  arrayBuffer() {
    return this.answer?.arrayBuffer() ?? new Promise(() => {});
  }
  async text() {
    return new TextDecoder().decode(await NativeResponse.prototype.arrayBuffer.call(this));
  }
  async startStreaming() {
    return new Uint8Array(await NativeResponse.prototype.arrayBuffer.call(this));
  }
  cancelStreaming() {
    this.answer?.body.cancel().catch(() => {});
  }
}

class NativeRequest {
  constructor(response) {
    this.response = response;
  }
  async start(url, { method, headers }, body) {
    this.response.answer = await fetch(url, { method, headers, body });
  }
}

function loadExpoFetch() {
  const [bundle] = buildSync({
    entryPoints: [`${__dirname}/../../tools/node_modules/expo/src/winter/fetch/fetch.ts`],
    bundle: true,
    format: 'cjs',
    packages: 'external',
    tsconfigRaw: {},
    write: false,
  }).outputFiles;
  const module = { exports: {} };
  const require = () => ({ requireNativeModule: () => ({ NativeResponse, NativeRequest }) });
  new Function('module', 'require', bundle.text)(module, require);
  return module.exports.fetch;
}

const expoFetch = loadExpoFetch();
const json = (status, body) => reply(status, { etag: '"1"' }, JSON.stringify(body));

test.each([
  { name: 'succeeds', refresh: () => {}, status: 200, code: 'fine' },
  { name: 'fails', refresh: () => Promise.reject(new Error('dead')), status: 401, code: 'expired' },
])(
  'after a refresh that $name, the caller has the real status and body',
  async ({ refresh, status, code }) => {
    const { url } = await startServer([json(401, { code: 'expired' }), json(200, { code: 'fine' })]);
    const expired = async (response) => (await response.json()).code === 'expired';
    const use = [refreshAuth({ token: () => 'old', origins: [url], refresh, expired })];
    const response = await wrapFetch(expoFetch, { use })(url, { method: 'POST', body: 'order' });
    expect(response.status).toBe(status);
    expect(await response.json()).toEqual({ code });
  },
);

test.each([
  { name: 'resumeDownloads', status: 200, options: { use: [resumeDownloads()] } },
  {
    name: 'a budget that holds its retry',
    status: 503,
    options: { budget: createBudget({ capacity: 0, maxWait: 0 }) },
  },
])('under $name, a response is left as it is', async ({ status, options }) => {
  const { url } = await startServer([json(status, { code: 'whole' })]);
  const response = await wrapFetch(expoFetch, { delay: 0, ...options })(url);
  expect(response.status).toBe(status);
  expect(await response.json()).toEqual({ code: 'whole' });
});
