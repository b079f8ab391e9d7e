// Ways to measure contenders against each other in one process.
import { median } from './clients.mjs';

/** The CPU time, in microseconds, of `count` calls made `together` at a time. */
export async function cpuTime(call, count, together) {
  const start = process.cpuUsage();
  for (let done = 0; done < count; done += together) {
    await (together === 1 ? call() : Promise.all(Array.from({ length: together }, () => call())));
  }
  const { user, system } = process.cpuUsage(start);
  return user + system;
}

/** Each contender's measurement, and its ratio to the first one's, as medians of interleaved rounds. */
export async function interleave(contenders, measure, { rounds, warmUp }) {
  const names = Object.keys(contenders);
  const results = [];
  for (let round = -warmUp; round < rounds; round += 1) {
    const result = {};
    // Each round starts with another contender, so that none always inherits the same one's garbage.
    for (const offset of names.keys()) {
      const name = names.at((round + offset) % names.length);
      result[name] = await measure(contenders[name]);
    }
    if (round >= 0) results.push(result);
  }
  return names.map((name) => ({
    name,
    value: median(results.map((result) => result[name])),
    ratio: median(results.map((result) => result[name] / result[names[0]])),
  }));
}
