// A user's tests, in Jest's jsdom environment. It has XMLHttpRequest, and none of fetch's classes.
const { once } = require('node:events');
const http = require('node:http');

beforeEach(() => jest.resetModules());

test('a request is retried, and its token is refreshed', async () => {
  const axios = require('axios');
  const { attachRetry, refreshAuth } = require('axios-attach-retry');
  const statuses = [503, 401, 200];
  const server = http.createServer(({ method, headers }, response) => {
    const cors = { 'access-control-allow-origin': '*', 'access-control-allow-headers': 'authorization' };
    response.writeHead(method === 'OPTIONS' ? 204 : statuses.shift(), cors).end(headers.authorization);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  let token = 'old';
  const api = axios.create({ baseURL: `http://127.0.0.1:${server.address().port}` });
  attachRetry(api, { delay: 1, use: [refreshAuth({ token: () => token, refresh: () => (token = 'new') })] });
  const { data, request } = await api.get('/').finally(() => server.close());
  expect(request).toBeInstanceOf(XMLHttpRequest);
  expect(data).toBe('Bearer new');
});

test('a mocked axios is left alone', () => {
  jest.doMock('axios');
  const axios = require('axios');
  const { attachRetry } = require('axios-attach-retry');
  expect(attachRetry(axios.create())).toHaveProperty('detach');
  expect(attachRetry(axios)).toHaveProperty('detach');
});
