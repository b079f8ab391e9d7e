import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { sleep } from '../support/clock';
import { freePort, reset, startServer, truncate } from '../support/server';

describe.each([
  ['deno', ['run', '--allow-net=127.0.0.1', '--allow-read', '--allow-env', '--allow-sys']],
  ['bun', []],
])('on %s', (runtime, flags) => {
  async function run(task, url) {
    const program = `${__dirname}/../../node_modules/.bin/${runtime}`;
    const env = { ...process.env, DENO_NO_UPDATE_CHECK: '1', NO_COLOR: '1', NO_PROXY: '*' };
    const script = `${__dirname}/../support/runtime-client.mjs`;
    return (await promisify(execFile)(program, [...flags, script, task, url], { env })).stdout.trim();
  }

  test('a POST that a server took on a reused socket, before it died and came back, makes one order', async () => {
    let restart;
    const die = () =>
      (restart = first
        .stop()
        .then(() => sleep(200))
        .then(() => startServer([201], first.port)));
    const first = await startServer([200, die]);
    expect(await run('order', first.url)).toBe('not-idempotent');
    expect([first.requests.length, (await restart).requests.length]).toEqual([2, 0]);
  });

  test.each([
    ['a refusal', async () => `http://127.0.0.1:${await freePort()}`],
    ['a reset', async () => (await startServer([reset])).url],
    ['a body cut short', async () => (await startServer([truncate])).url],
  ])("retry knows fetch's error for %s", async (_, start) => {
    expect(await run('fetch', await start())).toBe('2');
  });
});
