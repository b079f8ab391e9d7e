// The far side of integration/runtimes/scenarios.mjs.
import { hangUp, reply, reset, stall, startServer } from './server';

const FILE = 'x'.repeat(100_000);

/** Serves the file or a range of it. With a `fault`, that strikes after 20 kB. */
const file =
  (fault) =>
  (response, { headers }) => {
    const start = Number(/\d+/.exec(headers.range)?.[0] ?? 0);
    const range = start && { 'content-range': `bytes ${start}-${FILE.length - 1}/${FILE.length}` };
    response.writeHead(start ? 206 : 200, {
      etag: '"1"',
      'content-type': 'text/plain',
      'content-length': FILE.length - start,
      ...range,
    });
    if (fault) response.write(FILE.slice(0, 20_000), () => setTimeout(fault, 100, response));
    else response.end(FILE.slice(start));
  };

const STEPS = { reset, stall, hangUp, file: file(), cut: file(hangUp), cutByReset: file(reset) };

function isWhole({ body, headers }) {
  const boundary = /boundary=(.+)/.exec(headers['content-type'])?.[1];
  return boundary ? body.includes('x'.repeat(5000)) && body.includes(`--${boundary}--`) : body === 'order';
}

/** `/play/ID/STEPS` plays those steps, and `/received/ID/STEPS` says what it got. `pages` are served as they are. */
export async function startScenarioServer(pages = {}) {
  let onResults;
  const results = new Promise((resolve) => (onResults = resolve));
  const requestsTo = (path) => server.requests.filter(({ url }) => url === `/play/${path}`);

  function answer(response, request) {
    const [, action, id, script = ''] = request.url.split('/');
    const requests = requestsTo(`${id}/${script}`);
    const steps = script.split(',');
    const stepAt = (index) => steps[Math.min(index, steps.length - 1)];
    response.setHeader('cache-control', 'no-store');
    if (action === 'play') {
      const step = stepAt(requests.length - 1);
      return (STEPS[step] ?? reply(Number(step), { 'content-type': 'text/plain' }, step))(response, request);
    }
    if (action === 'results') onResults(JSON.parse(request.body));
    if (action !== 'received') return (pages[request.url] ?? reply(204))(response);
    return response.end(
      JSON.stringify({
        requests: requests.length,
        created: requests.filter((_, index) => stepAt(index) === '201').length,
        lastBody: requests.at(-1)?.body.slice(0, 10),
        bodies: requests.map(({ body }) => body.slice(0, 10)).join(),
        wholeBodies: requests.filter(isWhole).length,
        keys: new Set(requests.map(({ headers }) => headers['idempotency-key'])).size,
      }),
    );
  }
  const server = await startServer([answer]);
  return { ...server, results, count: (path) => requestsTo(path).length };
}

export function expectAllHold({ got, wanted }) {
  expect(got).toEqual(wanted);
  expect(Object.keys(wanted).length).toBeGreaterThan(40);
}
