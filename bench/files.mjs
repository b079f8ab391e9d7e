// How much of the source one GET runs, by V8's own coverage of the browser build.
import { Session } from 'node:inspector/promises';
import axios from 'axios';

const session = new Session();
session.connect();
await session.post('Profiler.enable');
await session.post('Profiler.startPreciseCoverage', { callCount: true });
const { attachRetry } = await import('../dist/browser/index.js');

const statuses = [];
async function adapter(config) {
  const response = { status: statuses.shift(), headers: {}, data: '', config };
  if (response.status === 200) return response;
  throw new axios.AxiosError('Status 503', 'ERR_BAD_RESPONSE', config, {}, response);
}
const api = axios.create({ adapter });
attachRetry(api, { delay: 0 });

for (const [name, answers] of Object.entries({ 'A success': [200], 'A retried GET': [503, 200] })) {
  statuses.push(...answers);
  // Taking the coverage resets it, which leaves loading and attaching out.
  await session.post('Profiler.takePreciseCoverage');
  await api.get('http://service.test/items');
  const { result } = await session.post('Profiler.takePreciseCoverage');

  const counts = result
    .filter(({ url }) => url.includes('/dist/browser/'))
    .map(({ functions }) => functions.filter(({ ranges }) => ranges[0].count > 0).length)
    .filter((count) => count > 0);
  console.log(
    `${name} runs ${counts.reduce((sum, count) => sum + count)} functions in ${counts.length} files`,
  );
}
