// resumeDownloads against real file servers, through a proxy that drops and stalls connections.
import { createHash, randomBytes } from 'node:crypto';
import { chmodSync, utimesSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import { buffer } from 'node:stream/consumers';
import compression from 'compression';
import express from 'express';
import { resumeDownloads } from '../../src';
import { afterTest } from '../support/cleanup';
import { axiosClient, fetchClient } from '../support/clients';
import { rejection } from '../support/clock';
import { startFaultyProxy } from '../support/faulty-proxy';
import { startNginx } from '../support/nginx';
import { scratchFolder } from '../support/programs';
import { listen } from '../support/server';

const MB = 2 ** 20;
/** As hexadecimal text, it compresses to a little over half. */
const makeFile = () => Buffer.from(randomBytes(3 * MB).toString('hex'));
const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');

const nginx = (more) => (root) => startNginx({ server: `root ${root}; default_type text/plain; ${more}` });
const expressStatic =
  (...middleware) =>
  async (root) =>
    (await listen(http.createServer(express().use(...middleware, express.static(root))))).port;

describe.each([
  { name: 'nginx', serve: nginx(''), etag: /^"/, coding: '' },
  { name: 'nginx with gzip', serve: nginx('gzip on; gzip_types text/plain;'), etag: /^W\//, coding: 'gzip' },
  { name: 'express.static', serve: expressStatic(), etag: /^W\//, coding: '' },
  {
    name: 'express.static with compression()',
    serve: expressStatic(compression()),
    etag: /^W\//,
    coding: 'gzip',
  },
])('from $name', ({ name, serve, etag, coding }) => {
  async function setUp(faults) {
    const folder = scratchFolder();
    afterTest(folder.remove);
    chmodSync(folder.path, 0o755);
    const path = `${folder.path}/file.txt`;
    const file = makeFile();
    writeFileSync(path, file);
    utimesSync(path, 1e9, 1e9);
    const port = await serve(folder.path);
    const proxy = await startFaultyProxy(port, faults(path));
    return { file, proxy, url: `${proxy.url}/file.txt`, direct: `http://127.0.0.1:${port}/file.txt` };
  }
  const request = { headers: { 'accept-encoding': 'gzip' } };

  test('the server has the kind of ETag and coding that these tests are about', async () => {
    const { headers, body } = await fetch((await setUp(() => [])).direct, request);
    await body.cancel();
    expect(headers.get('etag')).toMatch(etag);
    expect(headers.get('content-encoding') ?? '').toBe(coding);
  });

  describe.each([
    ["axios's http adapter", (options) => axiosClient(options, { responseType: 'stream' })],
    [
      "axios's fetch adapter",
      (options) => axiosClient(options, { responseType: 'stream', adapter: 'fetch', timeout: 20_000 }),
    ],
    ['wrapFetch', fetchClient],
  ])('through %s', (_, connect) => {
    const download = async (url) => {
      const send = connect({ delay: 1, use: [resumeDownloads({ stallTimeout: 1000 })] });
      return buffer((await send(url, request)).body);
    };

    test('a file that is interrupted twice and stalls once arrives whole', async () => {
      const { url, file, proxy } = await setUp(() => [{ cut: MB / 2 }, { stall: MB }, { cut: 2 * MB }]);
      expect(digest(await download(url))).toBe(digest(file));
      expect(proxy.connections).toBeGreaterThanOrEqual(4);
      // Only a strong ETag allows a range.
      if (name === 'nginx') expect(proxy.passed).toBeLessThan(file.length * 1.1);
    });

    test.each([
      ['another time', 2e9],
      ['the same time and size, and so the same ETag', 1e9],
    ])('a file that is replaced during an interruption, with %s, is an error', async (_, time) => {
      const replace = (path) => {
        writeFileSync(path, makeFile());
        utimesSync(path, time, time);
      };
      const { url } = await setUp((path) => [{ cut: MB, then: () => replace(path) }]);
      expect((await rejection(download(url))).code).toBe('ERR_DOWNLOAD_CHANGED');
    });
  });
});
