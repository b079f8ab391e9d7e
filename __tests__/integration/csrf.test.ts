// The manual's recipe for a CSRF token, in Chromium, against the real Laravel and Django.
import { buildSync } from 'esbuild';
import { launchChromium } from '../support/browsers';
import { afterTest } from '../support/cleanup';
import { until } from '../support/clock';
import { exampleWith } from '../support/manual';
import { accepts, findProgram, scratchFolder, startProgram } from '../support/programs';
import { freePort } from '../support/server';

function bundleRecipe(header) {
  const contents = `
    import axios from 'axios';
    import { attachRetry, refreshAuth } from 'axios-attach-retry';
    const api = axios.create();
    ${exampleWith('docs/recipes.md', 'csrfToken').replace('X-CSRF-TOKEN', header)}
    globalThis.api = api;`;
  const stdin = { contents, loader: 'ts', resolveDir: __dirname };
  return buildSync({ stdin, bundle: true, write: false }).outputFiles[0].text;
}

test.each([
  {
    name: 'Laravel',
    header: 'X-CSRF-TOKEN',
    command: (port) => [
      findProgram('php', 'php-cli php-laravel-framework'),
      ['-S', `127.0.0.1:${port}`, `${__dirname}/csrf/laravel-app.php`],
    ],
  },
  {
    name: 'Django',
    header: 'X-CSRFToken',
    // Debian's python3-django is for this interpreter, and not for any other on the PATH.
    command: (port) => ['/usr/bin/python3', [`${__dirname}/csrf/django_app.py`, port]],
  },
])(
  'with $name, a POST with a stale token is applied once, and another 403 is final',
  async ({ header, command }) => {
    const port = await freePort();
    const folder = scratchFolder();
    afterTest(folder.remove);
    const stop = startProgram(...command(port), { cwd: folder.path });
    afterTest(() => stop('SIGTERM'));
    await until(() => accepts(port), 'the application');

    const browser = await launchChromium();
    afterTest(() => browser.close());
    const page = await browser.newPage();
    await page.goto(`http://127.0.0.1:${port}/`);
    await page.addScriptTag({ content: bundleRecipe(header) });
    const post = (path) =>
      page.evaluate(async (url) => {
        const { data, status, config } = await window.api.post(url, {}).catch((error) => error.response);
        return { data, status, attempts: config.retryState.attempts };
      }, path);

    const endSession = () => page.context().clearCookies();

    await endSession();
    expect(await post('/orders')).toEqual({ data: { orders: 1 }, status: 200, attempts: 2 });
    expect(await post('/orders')).toEqual({ data: { orders: 2 }, status: 200, attempts: 1 });
    await endSession();
    expect(await post('/orders')).toEqual({ data: { orders: 3 }, status: 200, attempts: 2 });
    expect(await post('/forbidden')).toEqual({ data: 'Not yours', status: 403, attempts: 1 });
  },
);
