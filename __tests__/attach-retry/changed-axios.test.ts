// If a later axios builds its chains in another way, `attachRetry` must say so. Each case edits the real axios's source.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { attachRetry } from '../../src';
import { scriptedAdapter } from '../support/scripted';

const SOURCE = readFileSync(
  join(dirname(require.resolve('axios/package.json')), 'dist/node/axios.cjs'),
  'utf8',
);

function loadAxios(source) {
  const module = { exports: {} };
  new Function('module', 'require', source)(module, require);
  return module.exports;
}

test.each([
  {
    change: "loops over the request manager's handlers directly",
    from: 'this.interceptors.request.forEach(',
    to: 'this.interceptors.request.handlers.filter(Boolean).forEach(',
  },
  {
    change: "loops over the response manager's handlers directly",
    from: 'this.interceptors.response.forEach(',
    to: 'this.interceptors.response.handlers.filter(Boolean).forEach(',
  },
  {
    change: 'asks runWhen later',
    from: 'this.interceptors.request.forEach(',
    to: '((visit) => { const all = []; this.interceptors.request.forEach((one) => all.push(one)); all.forEach(visit); })(',
  },
  {
    change: 'runs request interceptors in the order of adding',
    from: 'requestInterceptorChain.unshift(',
    to: 'requestInterceptorChain.push(',
  },
])('attachRetry throws on an axios that $change, and leaves it as it was', async ({ from, to }) => {
  expect(SOURCE).toContain(from);
  const { adapter, sent } = scriptedAdapter([200]);
  const api = loadAxios(SOURCE.replace(from, to)).create({ adapter });
  expect(() => attachRetry(api)).toThrow('needs an axios instance, of a supported version');
  expect(sent).toEqual([]);
  expect(api.interceptors.request.handlers.filter(Boolean)).toEqual([]);
  expect((await api.get('/')).status).toBe(200);
});

test('on axios as it is, the check sends nothing and trips no spy', async () => {
  const { adapter, sent } = scriptedAdapter([200]);
  const api = loadAxios(SOURCE).create({ adapter });
  const spy = jest.fn();
  api.interceptors.request.use(spy, spy, { runWhen: spy });
  api.interceptors.response.use(spy, spy);
  api.request = spy;
  attachRetry(api);
  await new Promise(setImmediate);
  expect(spy).not.toHaveBeenCalled();
  expect(sent).toEqual([]);
});
