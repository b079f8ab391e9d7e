// Many calls against a simulated server. The benchmarks run it on the real clock, and the tests on a fake one.
const sleep = (time) => new Promise((resolve) => setTimeout(resolve, time));

// Traffic is a function of `call`, which makes the next call and resolves when that has ended.

export const burst = (count) => (call) => Promise.all(Array.from({ length: count }, () => call()));

export const steady = (perSecond, seconds) => async (call) => {
  const start = performance.now();
  const calls = [];
  for (let sent = 0; sent < perSecond * seconds; sent += 1) {
    const wait = start + (sent * 1000) / perSecond - performance.now();
    if (wait > 0) await sleep(Math.ceil(wait));
    calls.push(call());
  }
  await Promise.all(calls);
};

export const workers = (count, each) => (call) =>
  burst(count)(async () => {
    for (let done = 0; done < each; done += 1) await call();
  });

// A server is made afresh for each run. Given a request's config and the time since the run began, it decides on a
// status, a response or 'hang'.

export const outage =
  (from, to, failure = 503) =>
  () =>
  (_, time) =>
    time >= from && time < to ? failure : 200;

export const flakyServer = (share) => () => () => (Math.random() < share ? 503 : 200);

/** Each call fails its first attempts, as when they have to warm a cache. */
export const coldCache =
  (failures, failure = 503) =>
  () =>
  ({ retryState }) =>
    retryState.attempts > failures ? 200 : failure;

export const fixedWindow = (limit, failure) => () => {
  let end = 0;
  let used = 0;
  return (_, time) => {
    if (time >= end) {
      end = time + 1000;
      used = 0;
    }
    used += 1;
    return used <= limit ? 200 : failure;
  };
};

export const tokenBucket = (rate, size, failure) => () => {
  let tokens = size;
  let last = 0;
  return (_, time) => {
    tokens = Math.min(size, tokens + ((time - last) * rate) / 1000);
    last = time;
    if (tokens < 1) return failure;
    tokens -= 1;
    return 200;
  };
};

/**
 * Runs a scenario. `connect(answer)` gives an axios instance whose adapter asks `answer(config)` for a status, a
 * response or an error code. Answers take `latency`, by default give or take a fifth. A hang takes `timeout`, and fails.
 */
export async function runTraffic(connect, scenario) {
  const {
    server,
    traffic,
    url = () => '/',
    latency = 50,
    successLatency = latency,
    hangShare = 0,
    timeout,
  } = scenario;
  const { spread = () => 0.8 + 0.4 * Math.random() } = scenario;
  const decide = server();
  const start = performance.now();
  const calls = [];
  const requests = [];
  /** The requests whose answers the client has had, in the order in which those came. */
  const answered = [];
  const now = () => performance.now() - start;

  const api = connect(async (config) => {
    const step = hangShare > 0 && Math.random() < hangShare ? 'hang' : decide(config, now());
    const request = { at: now(), ok: step === 200, baseURL: config.baseURL, url: config.url };
    requests.push(request);
    await sleep(step === 'hang' ? timeout : Math.round((step === 200 ? successLatency : latency) * spread()));
    if (!config.signal?.aborted) answered.push(request);
    return step === 'hang' ? 'ECONNABORTED' : step;
  });
  await traffic(async () => {
    const record = { at: now(), url: url(calls.length) };
    calls.push(record);
    const error = await api.get(record.url).then(
      () => undefined,
      (thrown) => thrown,
    );
    record.ok = !error;
    record.stopReason = error?.config?.retryState?.stopReason;
    record.took = now() - record.at;
  });

  const figures = {
    saved: calls.filter(({ ok }) => ok).length / calls.length,
    load: requests.length / calls.length,
    failedRequests: requests.filter(({ ok }) => !ok).length,
    seconds: now() / 1000,
  };
  return { ...figures, calls, requests, answered };
}
