// One list of scenarios, on each real runtime. They run the built package.
import { execFile } from 'node:child_process';
import { readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { buildSync } from 'esbuild';
import { openInChromium, openInFirefox, openInWebKit } from '../support/browsers';
import { afterTest } from '../support/cleanup';
import { sleep, until } from '../support/clock';
import { exampleWith, toJavaScript } from '../support/manual';
import { accepts, scratchFolder, startProgram } from '../support/programs';
import { expectAllHold, startScenarioServer } from '../support/scenario-server';
import { freePort, reply, startServer } from '../support/server';

jest.setTimeout(180_000);

const FOLDER = `${__dirname}/runtimes`;
const TOOLS = resolve(__dirname, '../../tools/node_modules');
const tool = (name) => `${TOOLS}/.bin/${name}`;
const DENO_PERMISSIONS = ['--allow-net=127.0.0.1', '--allow-read', '--allow-env', '--allow-sys'];
const env = {
  ...process.env,
  DENO_NO_UPDATE_CHECK: '1',
  NEXT_TELEMETRY_DISABLED: '1',
  NO_COLOR: '1',
  NO_PROXY: '*',
};
const run = async (program, parameters, options) =>
  (await promisify(execFile)(program, parameters, { env, ...options })).stdout;

const bundle = (contents, settings) =>
  buildSync({
    stdin: { contents, resolveDir: FOLDER },
    nodePaths: [TOOLS],
    bundle: true,
    write: false,
    ...settings,
  }).outputFiles[0].text;

test.each([
  ['Chromium', openInChromium, ['page.mjs']],
  ['Firefox', openInFirefox, ['page.mjs']],
  ['WebKit', openInWebKit, ['page.mjs']],
  ['a browser with no built-in newer than 2020', openInChromium, ['old-browser.mjs', 'page.mjs']],
  ["React Native's fetch", openInChromium, ['react-native.mjs', 'page.mjs']],
])('the scenarios hold in %s', async (_, open, scripts) => {
  const html = scripts.map((script) => `<script src="/${script}"></script>`).join('');
  const { url, results } = await startScenarioServer({
    '/': reply(200, { 'content-type': 'text/html; charset=utf-8' }, html),
    ...Object.fromEntries(
      scripts.map((name) => [
        `/${name}`,
        reply(200, { 'content-type': 'text/javascript' }, bundle(readFileSync(`${FOLDER}/${name}`))),
      ]),
    ),
  });
  await open(url);
  expectAllHold(await results);
});

describe.each([
  ['Chromium', openInChromium],
  ['Firefox', openInFirefox],
  ['WebKit', openInWebKit],
])('in %s', (_, open) => {
  test.each([
    ['a dedicated worker', "new Worker('/page.js')"],
    ['a shared worker', "self.worker = new SharedWorker('/page.js')"],
    [
      'a service worker',
      "navigator.serviceWorker.register('/page.js'); navigator.serviceWorker.ready.then(({ active }) => active.postMessage(''))",
    ],
  ])("a page's scenarios hold in %s", async (_, start) => {
    const { url, results } = await startScenarioServer({
      '/': reply(200, { 'content-type': 'text/html' }, `<script>${start}</script>`),
      '/page.js': reply(
        200,
        { 'content-type': 'text/javascript' },
        bundle(readFileSync(`${FOLDER}/page.mjs`)),
      ),
    });
    await open(url);
    expectAllHold(await results);
  });
});

describe.each([
  ['Node', process.execPath, []],
  ['Deno', tool('deno'), ['run', ...DENO_PERMISSIONS]],
  ['Deno with a location', tool('deno'), ['run', '--location=http://127.0.0.1/', ...DENO_PERMISSIONS]],
  ['Bun', tool('bun'), []],
])('on %s', (_, program, flags) => {
  test('the scenarios hold', async () => {
    const { url } = await startScenarioServer();
    expectAllHold(JSON.parse(await run(program, [...flags, `${FOLDER}/program.mjs`, url])));
  });

  test("they hold with the browser build too, as under Vite's webworker target", async () => {
    const folder = scratchFolder();
    afterTest(folder.remove);
    const settings = { platform: 'browser', format: 'esm', external: ['node:process'] };
    const script = bundle(readFileSync(`${FOLDER}/program.mjs`), settings);
    writeFileSync(`${folder.path}/program.mjs`, script);
    const { url } = await startScenarioServer();
    expect(script).not.toContain('UND_ERR_SOCKET');
    expectAllHold(JSON.parse(await run(program, [...flags, `${folder.path}/program.mjs`, url])));
  });

  test('a POST that a server took on a reused socket, before it died and came back, makes one order', async () => {
    let restart;
    const die = () =>
      (restart = first
        .stop()
        .then(() => sleep(200))
        .then(() => startServer([201], first.port)));
    const first = await startServer([200, die]);
    expect(await run(program, [...flags, `${FOLDER}/order.mjs`, first.url])).toBe('not-idempotent\n');
    const restarted = await restart;
    expect(first.requests).toHaveLength(2);
    expect(restarted.requests).toHaveLength(0);
  });
});

describe('in workerd', () => {
  async function startWorker(contents = "export { default } from './worker.mjs';", origin = '') {
    const [port, folder] = [await freePort(), scratchFolder()];
    afterTest(folder.remove);
    writeFileSync(
      `${folder.path}/worker.mjs`,
      bundle(contents, { format: 'esm', conditions: ['workerd', 'worker', 'browser'] }),
    );
    writeFileSync(
      `${folder.path}/config.capnp`,
      `using Workerd = import "/workerd/workerd.capnp";
      const config :Workerd.Config = (
        services = [
          (name = "main", worker = (
            modules = [(name = "worker.mjs", esModule = embed "worker.mjs")],
            bindings = [(name = "ORIGIN", text = "${origin}")],
            compatibilityDate = "2026-06-01", compatibilityFlags = ["nodejs_compat"], globalOutbound = "loopback")),
          (name = "loopback", network = (allow = ["local"])),
        ],
        sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "main")]);`,
    );
    const stop = startProgram(jest.requireActual('workerd').default, [
      'serve',
      `${folder.path}/config.capnp`,
    ]);
    afterTest(() => stop('SIGKILL'));
    await until(() => accepts(port), 'workerd');
    return async (query) => (await fetch(`http://127.0.0.1:${port}/?${new URLSearchParams(query)}`)).json();
  }

  test('the scenarios hold', async () => {
    const ask = await startWorker();
    expectAllHold(await ask({ origin: (await startScenarioServer()).url }));
  });

  test("the manual's recipe passes a request on, and retries it", async () => {
    const { url, requests } = await startServer([503, reply(200, {}, '"fine"')]);
    const ask = await startWorker(toJavaScript(exampleWith('docs/recipes.md', 'env.ORIGIN')), url);
    const body = await ask({ id: 7 });
    const paths = requests.map(({ url }) => url);
    expect(body).toBe('fine');
    expect(paths).toEqual(['/?id=7', '/?id=7']);
  });

  test('after a request has ended during a refresh, the next 401 refreshes', async () => {
    const ask = await startWorker();
    const { url } = await startServer([
      (response, { headers }) => reply(headers.authorization === 'Bearer new' ? 200 : 401)(response),
    ]);
    expect(await ask({ auth: url })).toEqual({ status: 'left', refreshes: 1 });
    expect(await ask({ auth: url })).toEqual({ status: 200, refreshes: 2 });
  });
});

describe('in a production build of Next.js', () => {
  const cwd = `${FOLDER}/next-app`;
  let buildLog, site, freshPort, stop;

  function removeGeneratedFiles() {
    for (const name of ['.next', 'app/recipe.js', 'node_modules']) {
      rmSync(`${cwd}/${name}`, { recursive: true, force: true });
    }
  }

  beforeAll(async () => {
    // A run that was interrupted leaves its files behind.
    removeGeneratedFiles();
    // Next.js looks for itself and React from the application's folder.
    symlinkSync(TOOLS, `${cwd}/node_modules`);
    const port = await freePort();
    site = `http://127.0.0.1:${port}`;
    freshPort = await freePort();
    const options = {
      cwd,
      env: { ...env, NODE_ENV: 'production', FRESH_URL: `http://127.0.0.1:${freshPort}` },
    };
    writeFileSync(`${cwd}/app/recipe.js`, toJavaScript(exampleWith('docs/recipes.md', 'getFresh')));
    buildLog = Object.values(await promisify(execFile)(tool('next'), ['build'], options)).join();
    stop = startProgram(tool('next'), ['start', '-H', '127.0.0.1', '-p', port], options);
    await until(() => accepts(port), 'Next.js');
  });

  afterAll(async () => {
    await stop?.('SIGTERM');
    removeGeneratedFiles();
  });

  const visit = (path, query) =>
    fetch(`${site}/${path}?${new URLSearchParams(query)}`, { redirect: 'manual' });
  const shownBy = async (response) =>
    JSON.parse(decodeURIComponent(/<output>(.*?)</.exec(await response.text())[1]));

  test.each(['node', 'edge'])(
    'the scenarios hold in a server component, on the %s runtime',
    async (runtime) => {
      expectAllHold(await shownBy(await visit(runtime, { origin: (await startScenarioServer()).url })));
    },
  );

  test.each([
    ['notFound', 404],
    ['redirect', 307],
  ])('%s() inside a call is thrown at once', async (kind, status) => {
    const { url, requests } = await startServer([200]);
    const response = await visit('signal', { kind, url });
    expect(response.status).toBe(status);
    expect(requests).toHaveLength(1);
  });

  test("three components that use the manual's recipe share one request", async () => {
    const { url, requests } = await startServer([200]);
    expect(await (await visit('shared', { url })).text()).toContain('200<!-- -->200<!-- -->200');
    expect(requests).toHaveLength(1);
  });

  test("a page that fetches with no-store isn't frozen by the build, whose bail-out isn't retried", async () => {
    await startServer([200, 404], freshPort);
    const firstStatus = await shownBy(await visit('fresh'));
    const secondStatus = await shownBy(await visit('fresh'));
    expect(firstStatus).toBe(200);
    expect(secondStatus).toBe(404);
    expect(buildLog).not.toContain('retrying in');
  });
});
