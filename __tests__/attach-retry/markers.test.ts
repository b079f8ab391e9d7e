import axios from 'axios';
import { perAttempt, perCall } from '../../src';
import { fail, finish, useFakeClock } from '../support/clock';
import { scripted, scriptedAdapter } from '../support/scripted';

beforeEach(useFakeClock);

const unmarked = (interceptor) => interceptor;

/** Adds two interceptors that log `name>` on the way out, and `<name` or `!name` on the way back. */
function trace(api, log, name, mark = unmarked, markRejected = unmarked) {
  api.interceptors.request.use(
    mark((config) => {
      log.push(`${name}>`);
      return config;
    }),
  );
  api.interceptors.response.use(
    (markRejected === unmarked ? mark : unmarked)((response) => {
      log.push(`<${name}`);
      return response;
    }),
    markRejected((error) => {
      log.push(`!${name}`);
      return Promise.reject(error);
    }),
  );
}

test.each([
  [true, 'z> a> y> b> !b !y y> b> <b <y <a <z'],
  [false, 'a> b> z> y> !y y> <y <a <b <z'],
])(
  "marks outrank position, and each group keeps axios's order; reverse order: %s",
  async (isReversed, expected) => {
    const log = [];
    const { api } = scripted([503, 200], {}, (api) => {
      trace(api, log, 'a', perCall);
      trace(api, log, 'b');
    });
    trace(api, log, 'y', perAttempt, perAttempt);
    trace(api, log, 'z');
    api.defaults.transitional.legacyInterceptorReqResOrdering = isReversed;
    await finish(api.get('/'));
    expect(log.join(' ')).toBe(expected);
  },
);

test('a mark does nothing without the plugin, and leaves the function itself unmarked', async () => {
  const bare = axios.create({ adapter: scriptedAdapter([200]).adapter });
  const count = jest.fn((config) => config);
  bare.interceptors.request.use(perAttempt(count));
  await bare.get('/');
  const { api } = scripted([503, 200]);
  api.interceptors.request.use(count);
  await finish(api.get('/'));
  expect(count).toHaveBeenCalledTimes(2);
});

test('an interceptor that is removed and added again keeps its mark', async () => {
  const count = jest.fn((config) => config);
  const marked = perAttempt(count);
  const { api } = scripted([503, 200], {}, (api) => api.interceptors.request.use(marked));
  api.interceptors.request.eject(0);
  api.interceptors.request.use(marked);
  await finish(api.get('/'));
  expect(count).toHaveBeenCalledTimes(2);
});

test('two different marks on one interceptor, or a mark on no function, are a TypeError', async () => {
  const { api, sent } = scripted([200]);
  api.interceptors.response.use(perAttempt(unmarked), perCall(unmarked));
  expect((await fail(api.get('/'))).message).toContain('marked perAttempt and perCall');
  expect(sent).toEqual([]);
  expect(() => perCall(null)).toThrow('The argument of perCall must be a function');
});
