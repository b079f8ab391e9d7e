// The benchmarks' traffic simulator, through the real plugin, on the fake clock.
import { runTraffic } from '../../bench/traffic';
import { createBudget } from '../../src';
import { advance, finish, seedRandom, useFakeClock } from './clock';
import { scripted } from './scripted';

export * from '../../bench/traffic';

export async function simulate({ options, seed = 1, ...scenario }) {
  useFakeClock();
  seedRandom(seed);
  const run = await finish(
    runTraffic((answer) => scripted([answer], options).api, scenario),
    500_000,
  );
  // The server may still be answering an attempt that met its deadline.
  await advance(60_000);
  expect(jest.getTimerCount()).toBe(0);
  return run;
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
