// Many calls against a simulated server, through the real plugin, on the fake clock.
import { createBudget } from '../../src';
import { advance, finish, seedRandom, sleep, useFakeClock } from './clock';
import { scripted } from './scripted';

// Traffic is a function of `call`, which makes the next call and resolves when that has ended.

export const burst = (count) => (call) => Promise.all(Array.from({ length: count }, () => call()));

export const steady = (perSecond, seconds) => async (call) => {
  const calls = [];
  for (let sent = 0; sent < perSecond * seconds; sent += 1) {
    calls.push(call());
    await sleep(1000 / perSecond);
  }
  await Promise.all(calls);
};

export const workers = (count, each) => (call) =>
  burst(count)(async () => {
    for (let done = 0; done < each; done += 1) await call();
  });

// A server is made afresh for each run. It decides on a step of `scripted` when a request arrives.

export const outage =
  (from, to, refusal = 503) =>
  () =>
  () =>
    performance.now() >= from && performance.now() < to ? refusal : 200;

export const flakyServer = (share) => () => () => (Math.random() < share ? 503 : 200);

/** Each call fails its first attempts, as when they have to warm a cache. */
export const coldCache =
  (failures, refusal = 503) =>
  () =>
  ({ retryState }) =>
    retryState.attempts > failures ? 200 : refusal;

export const fixedWindow = (limit, refusal) => () => {
  let [end, used] = [0, 0];
  return () => {
    if (performance.now() >= end) [end, used] = [performance.now() + 1000, 0];
    return (used += 1) <= limit ? 200 : refusal;
  };
};

export const tokenBucket = (rate, size, refusal) => () => {
  let [tokens, last] = [size, 0];
  return () => {
    [tokens, last] = [Math.min(size, tokens + ((performance.now() - last) * rate) / 1000), performance.now()];
    return tokens >= 1 ? ((tokens -= 1), 200) : refusal;
  };
};

/** Answers take `latency`, by default give or take a fifth. A step of 'hang' takes `timeout`, and fails. */
export async function simulate({
  server,
  traffic,
  options,
  url = () => '/',
  latency = 50,
  successLatency = latency,
  spread = () => 0.8 + 0.4 * Math.random(),
  hangShare = 0,
  timeout,
  seed = 1,
}) {
  useFakeClock();
  seedRandom(seed);
  const decide = server();
  const requests = [];
  const answer = async (config) => {
    const step = hangShare > 0 && Math.random() < hangShare ? 'hang' : decide(config);
    requests.push({ at: performance.now(), ok: step === 200, baseURL: config.baseURL });
    await sleep(step === 'hang' ? timeout : Math.round((step === 200 ? successLatency : latency) * spread()));
    return step === 'hang' ? 'ECONNABORTED' : step;
  };
  const { api } = scripted([answer], options);
  const calls = [];
  const call = async () => {
    const record = { at: performance.now(), url: url(calls.length) };
    calls.push(record);
    record.ok = await api.get(record.url).then(Boolean, () => false);
    record.took = performance.now() - record.at;
  };
  await finish(traffic(call), 500_000);
  const seconds = performance.now() / 1000;
  // The server may still be answering an attempt that met its deadline.
  await advance(Math.max(timeout ?? 0, 20 * latency, 2 * successLatency));
  expect(jest.getTimerCount()).toBe(0);

  const figures = {
    saved: calls.filter(({ ok }) => ok).length / calls.length,
    load: requests.length / calls.length,
    failedRequests: requests.filter(({ ok }) => !ok).length,
    seconds,
  };
  if (process.env.FIGURES)
    process.stdout.write(`${expect.getState().currentTestName}: ${JSON.stringify(figures)}\n`);
  return { ...figures, calls, requests };
}

/** The most requests in any one second from `from` on. */
export function peak({ requests }, from = 0) {
  const perSecond = {};
  for (const { at } of requests.filter(({ at }) => at >= from)) {
    const second = Math.floor(at / 1000);
    perSecond[second] = (perSecond[second] ?? 0) + 1;
  }
  return Math.max(...Object.values(perSecond));
}

/** The most requests in any span of this length. */
export const mostIn = (requests, span) =>
  Math.max(
    ...requests.map((first) => requests.filter(({ at }) => at >= first.at && at < first.at + span).length),
  );

export const withBudget = (scenario) => ({
  ...scenario,
  options: { ...scenario.options, budget: createBudget() },
});

/** Runs a scenario with a budget and with none. */
export async function besidePlainRetries(scenario) {
  const ours = await simulate(withBudget(scenario));
  const plain = await simulate(scenario);
  return { ours, plain };
}
