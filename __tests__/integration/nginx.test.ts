import axios from 'axios';
import { attachRetry, createBudget, rateLimit } from '../../src';
import { many } from '../support/clients';
import { rejection, sleep } from '../support/clock';
import { startNginx } from '../support/nginx';
import { stopReason } from '../support/scripted';
import { reset, startServer } from '../support/server';

/** An nginx in front of an upstream. It lets 50 requests a second through under /limited. */
async function setUp(steps, options) {
  const upstream = await startServer(steps);
  const port = await startNginx({
    http: 'limit_req_zone $server_port zone=api:1m rate=50r/s; limit_req_status 429;',
    server: `location / { proxy_pass ${upstream.url}; }
      location /limited { limit_req zone=api burst=50 nodelay; error_page 429 @wait; proxy_pass ${upstream.url}; }
      location @wait { add_header Retry-After 1 always; return 429; }`,
  });
  const api = axios.create({ baseURL: `http://127.0.0.1:${port}` });
  attachRetry(api, options);
  return { api, upstream };
}

const perCall = (outcomes) =>
  outcomes.reduce((sum, { config }) => sum + config.retryState.attempts, 0) / outcomes.length;

test('250 POSTs all pass limit_req, once each, for about two requests per call', async () => {
  const { api, upstream } = await setUp([201], { use: [rateLimit()] });
  const responses = await many(250, (order) => api.post('/limited', { order }));
  expect(upstream.requests).toHaveLength(250);
  expect(new Set(upstream.bodies()).size).toBe(250);
  expect(perCall(responses)).toBeGreaterThan(1);
  expect(perCall(responses)).toBeLessThanOrEqual(2.1);
});

test('a burst of 300 survives a restart of the upstream', async () => {
  const { api, upstream } = await setUp([200]);
  await upstream.stop();
  const [responses, restarted] = await Promise.all([
    many(300, () => api.get('/')),
    sleep(1000).then(() => startServer([200], upstream.port)),
  ]);
  expect(responses[0].config.retryState.history[0].status).toBe(502);
  expect(restarted.requests).toHaveLength(300);
});

test('with a budget, an upstream that stays down gets far fewer than four requests per call', async () => {
  const { api, upstream } = await setUp([200], { budget: createBudget() });
  await upstream.stop();
  const errors = await many(400, () => rejection(api.get('/')));
  expect(errors.map(stopReason)).toContain('budget');
  expect(perCall(errors)).toBeLessThanOrEqual(1.5);
});

test('the 502 for a POST that the upstream read before it died is not retried', async () => {
  const { api, upstream } = await setUp([reset, 201]);
  const error = await rejection(api.post('/orders', {}));
  expect(error.status).toBe(502);
  expect(stopReason(error)).toBe('not-idempotent');
  expect(upstream.requests).toHaveLength(1);
});
