import { once, getEventListeners } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import selfsigned from 'selfsigned';
import { WebSocket, WebSocketServer } from 'ws';
import { reconnectWebSocket } from '../../src';
import { fakeBrowser } from '../support/browser';
import {
  advance,
  fail,
  finish,
  LONG_TIMEOUT,
  passTimeout,
  rejection,
  sleep,
  until,
  useFakeClock,
  useTickingClock,
} from '../support/clock';
import { never } from '../support/scripted';
import { freePort, listen } from '../support/server';

describe('against a ws server', () => {
  const serve = (onConnection, port) => {
    const server = http.createServer();
    new WebSocketServer({ server }).on('connection', onConnection);
    return listen(server, port);
  };
  const connectTo = (port) => jest.fn(() => new WebSocket(`ws://127.0.0.1:${port}`));

  test('it survives a refused connection, a drop and a restart, and resolves on a normal close', async () => {
    const port = await freePort();
    const steps = [
      (socket) => socket.terminate(),
      () => server.stop(),
      (socket) => socket.close(1000, 'bye'),
    ];
    let server;
    const onRetry = async ({ attempt }) => {
      if (attempt % 2) server = await serve((socket) => steps.shift()(socket), port);
    };
    const open = connectTo(port);
    expect(await reconnectWebSocket(open, { delay: 1, onRetry })).toEqual({ code: 1000, reason: 'bye' });
    expect(open).toHaveBeenCalledTimes(4);
  });

  test('a server that accepts and closes at once gets a bounded number of tries', async () => {
    const open = connectTo((await serve((socket) => socket.close(1013, 'busy'))).port);
    const error = await rejection(reconnectWebSocket(open, { delay: 1 }));
    expect(error).toMatchObject({
      name: 'WebSocketCloseError',
      message: 'WebSocket closed with code 1013',
      code: 1013,
      reason: 'busy',
    });
    expect(open).toHaveBeenCalledTimes(4);
  });

  test('a handshake that is refused or never answered fails, and names its cause', async () => {
    const refused = await rejection(reconnectWebSocket(connectTo(await freePort()), { retries: 0 }));
    expect(refused).toMatchObject({
      message: 'WebSocket failed to connect with code 1006',
      reason: '',
      cause: { code: 'ECONNREFUSED' },
    });
    const silent = await listen(
      http.createServer().on('upgrade', (_, socket) => socket.resume().on('end', () => socket.end())),
    );
    const timedOut = await rejection(
      reconnectWebSocket(connectTo(silent.port), { retries: 1, delay: 0, timeout: 100 }),
    );
    expect(timedOut.cause.name).toBe('TimeoutError');
    await until(() => !silent.sockets.size);
  });

  const refusing = async (status, headers = '') => {
    const refuse = (_, socket) => socket.end(`HTTP/1.1 ${status} No\r\n${headers}content-length: 0\r\n\r\n`);
    return connectTo((await listen(http.createServer().on('upgrade', refuse))).port);
  };

  test.each([
    { status: 401, headers: '', options: {}, waits: [], reason: 'not-retryable' },
    { status: 503, headers: '', options: {}, waits: [1], reason: 'retries-exhausted' },
    { status: 429, headers: 'retry-after: 0.02\r\n', options: {}, waits: [20], reason: 'retries-exhausted' },
    { status: 429, headers: 'retry-after: 61\r\n', options: {}, waits: [], reason: 'retry-after-too-long' },
    { status: 404, headers: '', options: { statusCodes: [404] }, waits: [1], reason: 'retries-exhausted' },
  ])(
    'a handshake that gets a $status follows the HTTP rules: under $options, it waits $waits and ends with $reason',
    async ({ status, headers, options, waits, reason }) => {
      const seen = [];
      const hooks = {
        onRetry: ({ delay }) => seen.push(delay),
        onGiveUp: (event) => seen.push(event.reason),
      };
      const call = reconnectWebSocket(await refusing(status, headers), {
        retries: 1,
        delay: 1,
        jitter: 0,
        ...hooks,
        ...options,
      });
      expect(await rejection(call)).toMatchObject({
        status,
        message: `WebSocket was refused with status ${status}`,
      });
      expect(seen).toEqual([...waits, reason]);
    },
  );

  test('a bad certificate is tried once', async () => {
    const pems = await selfsigned.generate([{ name: 'commonName', value: 'localhost' }], {
      keyType: 'ec',
      algorithm: 'sha256',
    });
    const { port } = await listen(https.createServer({ key: pems.private, cert: pems.cert }));
    const open = jest.fn(() => new WebSocket(`wss://127.0.0.1:${port}`));
    expect((await rejection(reconnectWebSocket(open, { delay: 0 }))).cause.code).toBe(
      'DEPTH_ZERO_SELF_SIGNED_CERT',
    );
    expect(open).toHaveBeenCalledTimes(1);
  });

  test('a silent socket is closed without waiting for its peer', async () => {
    useTickingClock();
    const steps = [(_, request) => request.socket.pause(), (socket) => socket.close(1000)];
    const open = connectTo((await serve((...connection) => steps.shift()(...connection))).port);
    const call = reconnectWebSocket(open, { delay: 60_000, idleTimeout: LONG_TIMEOUT });
    await until(() => open.mock.results[0]?.value.readyState === WebSocket.OPEN);
    passTimeout();
    await call;
    await until(() => open.mock.results[0].value.readyState === WebSocket.CLOSED);
  });

  test('the signal closes the socket, normally', async () => {
    const controller = new AbortController();
    let closed;
    const open = connectTo((await serve((socket) => (closed = once(socket, 'close')))).port);
    const call = reconnectWebSocket(() => open().on('open', () => controller.abort('stop')), {
      signal: controller.signal,
    });
    expect(await rejection(call)).toBe('stop');
    expect((await closed)[0]).toBe(1000);
  });
});

describe('on a fake clock', () => {
  beforeEach(useFakeClock);

  class FakeSocket extends EventTarget {
    readyState = 0;
    close = jest.fn();
    emit(type, readyState, properties) {
      this.readyState = readyState;
      this.dispatchEvent(Object.assign(new Event(type), properties));
    }
  }

  /** Each socket opens at once and closes with a code after an uptime; without an uptime it never opens. */
  const sockets = (...connections) =>
    jest.fn(() => {
      const [code, uptime] = connections.length > 1 ? connections.shift() : connections[0];
      const socket = new FakeSocket();
      if (uptime !== undefined) queueMicrotask(() => socket.emit('open', 1));
      if (code) setTimeout(() => socket.emit('close', 3, { code, reason: '' }), uptime);
      return socket;
    });

  test.each([1001, 1006, 1011, 1012, 1013, 1014])('it reconnects after %i', async (code) => {
    expect(await finish(reconnectWebSocket(sockets([code, 1], [1005, 1])))).toEqual({
      code: 1005,
      reason: '',
    });
  });

  test.each([[1002, 1], [1003, 1], [1007, 1], [1008, 1], [1009, 1], [1010, 1], [1015], [4001, 1]])(
    'it gives up after %i',
    async (...connection) => {
      const onGiveUp = jest.fn();
      expect((await fail(reconnectWebSocket(sockets(connection), { onGiveUp }))).code).toBe(connection[0]);
      expect(onGiveUp.mock.calls[0][0].message).toBe(
        `attempt 1 got ${connection[0]}; giving up: not-retryable`,
      );
    },
  );

  test("a failed handshake is transient whatever its code, and shouldRetry can add the application's codes", async () => {
    const shouldRetry = ({ error }) => (error.code === 4000 ? true : undefined);
    expect(
      (await finish(reconnectWebSocket(sockets([1002], [4000, 1], [1000, 1]), { shouldRetry }))).code,
    ).toBe(1000);
  });

  test.each([
    { uptime: 4999, options: {}, expected: [500, 1000, 2000] },
    { uptime: 5000, options: {}, expected: [500, 1000, 500, 1000, 2000] },
    { uptime: 100, options: { minUptime: 100 }, expected: [500, 1000, 500, 1000, 2000] },
  ])(
    'with one connection of $uptime ms and $options, the waits are $expected',
    async ({ uptime, options, expected }) => {
      const waits = [];
      await advance(60_000);
      const open = sockets([1006], [1006, 1], [1006, uptime], [1006]);
      await fail(
        reconnectWebSocket(open, { jitter: 0, onRetry: ({ delay }) => waits.push(delay), ...options }),
      );
      expect(waits).toEqual(expected);
    },
  );

  test('a connection that stayed up renews waitForOnline too', async () => {
    const browser = fakeBrowser(true);
    const onRetry = () => {
      browser.goOffline();
      setTimeout(browser.goOnline, 900);
    };
    const open = sockets([1006, 6000], [1006, 6000], [1000, 1]);
    await finish(reconnectWebSocket(open, { delay: 0, waitForOnline: 1000, onRetry }));
    expect(performance.now()).toBe(6900 + 6900 + 1);
  });

  test('a handshake has 30 s, and a connection has for ever', async () => {
    const open = sockets([], [1000, 1e6]);
    await finish(reconnectWebSocket(open, { delay: 0 }));
    expect(performance.now()).toBe(30_000 + 1e6);
    expect(open.mock.results.map(({ value }) => value.close.mock.calls)).toEqual([[[1000]], []]);
    expect(getEventListeners(open.mock.results[1].value, 'close')).toEqual([]);
  });

  test('each message renews idleTimeout, and a silent socket is replaced at once, for one of the retries', async () => {
    const open = sockets([undefined, 1]);
    const call = rejection(reconnectWebSocket(open, { idleTimeout: 1000, retries: 1 }));
    for (const at of [900, 1800]) setTimeout(() => open.mock.results[0].value.emit('message', 1), at);
    expect(await finish(call)).toMatchObject({
      message: 'WebSocket got no message within idleTimeout',
      code: 1006,
    });
    expect(performance.now()).toBe(3800);
    expect(open.mock.results.map(({ value }) => value.close.mock.calls.length)).toEqual([1, 1]);
  });

  test('silence is no uptime, even under an idleTimeout over minUptime', async () => {
    const open = sockets([undefined, 1]);
    await fail(reconnectWebSocket(open, { idleTimeout: 6000, retries: 1 }));
    expect(open).toHaveBeenCalledTimes(2);
  });

  test('an error ends a handshake, but not a connection', async () => {
    const open = sockets([], [1000, 50]);
    const failing = () => {
      const socket = open();
      setTimeout(() => socket.emit('error', socket.readyState), 10);
      return socket;
    };
    await finish(reconnectWebSocket(failing, { delay: 0 }));
    expect(performance.now()).toBe(60);
    expect(open).toHaveBeenCalledTimes(2);
  });

  test('open may be async, and may hand over a socket that is open or closed already', async () => {
    const [closed, opened] = [3, 1].map((readyState) => Object.assign(new FakeSocket(), { readyState }));
    setTimeout(() => opened.emit('close', 3, { code: 1000 }), 60_000);
    const open = jest.fn().mockResolvedValueOnce(closed).mockResolvedValueOnce(opened);
    expect((await finish(reconnectWebSocket(open))).code).toBe(1000);
  });

  test.each([{ timeout: 100, retries: 0 }, { deadline: 100 }])(
    'a socket that arrives too late is closed: %j',
    async (options) => {
      const late = new FakeSocket();
      await fail(reconnectWebSocket(() => sleep(500).then(() => late), options));
      expect(performance.now()).toBe(100);
      await advance(500);
      expect(late.close).toHaveBeenCalledTimes(1);
      expect(jest.getTimerCount()).toBe(0);
    },
  );

  test('an open that aborts the call has its socket closed', async () => {
    const controller = new AbortController();
    const socket = new FakeSocket();
    const open = () => {
      controller.abort();
      return socket;
    };
    await fail(reconnectWebSocket(open, { signal: controller.signal }));
    expect(socket.close).toHaveBeenCalledTimes(1);
    expect(jest.getTimerCount()).toBe(0);
  });

  test('what open throws is classified as retry classifies it', async () => {
    const open = sockets([1000, 1]).mockRejectedValueOnce(new Error('no token'));
    expect((await finish(reconnectWebSocket(open))).code).toBe(1000);
    expect((await fail(reconnectWebSocket(() => new WebSocket('not a url')))).name).toBe('SyntaxError');
    expect((await fail(reconnectWebSocket(() => {}))).message).toMatch('open() must be a WebSocket');
    expect((await fail(reconnectWebSocket(never, { retries: 0 }))).cause.name).toBe('TimeoutError');
  });
});
