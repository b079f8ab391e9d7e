// A write is never sent again as another user.
import { refreshAuth } from '../../src';
import { fakePage } from '../support/browser';
import { finish, useFakeClock } from '../support/clock';
import { scripted } from '../support/scripted';
import { jwt } from '../support/tokens';

const CHANGED = 'ERR_ACCOUNT_CHANGED';
const bearer = (sub, claims) => `Bearer ${jwt(sub, claims)}`;

beforeEach(useFakeClock);

/** An interceptor gives each attempt the next of `headers`, and all attempts but the last get `status`. */
async function sendWith(headers, { status = 503, method = 'put', ...options } = {}) {
  const steps = [...Array(headers.length - 1).fill(status), 200];
  const { api, sent } = scripted(steps, { statusCodes: [status], ...options }, ({ interceptors }) =>
    interceptors.request.use((config) => {
      if (headers[sent.length]) config.headers.Authorization = headers[sent.length];
      return config;
    }),
  );
  const code = await finish(
    api.request({ url: '/orders', method }).then(
      () => 'sent',
      (error) => error.code,
    ),
  );
  return { code, sent: sent.map((request) => request.headers.authorization) };
}

describe.each([
  { place: 'a server', setUp: () => {} },
  { place: 'a page', setUp: () => fakePage() },
])('on $place', ({ setUp }) => {
  beforeEach(setUp);

  test.each(['sub', 'userId', 'user_id', 'id', '_id'])(
    'the claim %s tells two users apart',
    async (claim) => {
      const ada = bearer(undefined, { [claim]: 1 });
      const { code, sent } = await sendWith([ada, bearer(undefined, { [claim]: 2 })]);
      expect(code).toBe(CHANGED);
      expect(sent).toEqual([ada]);
    },
  );

  test.each([
    { name: 'another issuer', next: bearer('ada', { iss: 'other' }), options: {} },
    { name: 'another user after a 401', next: bearer('bob'), options: { status: 401 } },
    { name: "another user's POST", next: bearer('bob'), options: { method: 'post', idempotencyKey: true } },
  ])('$name is stopped', async ({ next, options }) => {
    expect((await sendWith([bearer('ada'), next], options)).code).toBe(CHANGED);
  });

  test('an attempt with no token in between does not hide the change', async () => {
    const { code, sent } = await sendWith([bearer('ada'), undefined, bearer('bob')], { status: 401 });
    expect(code).toBe(CHANGED);
    expect(sent).toHaveLength(2);
  });

  test('shouldRetry cannot let it through', async () => {
    const { code, sent } = await sendWith([bearer('ada'), bearer('bob')], { shouldRetry: () => true });
    expect(code).toBe(CHANGED);
    expect(sent).toHaveLength(1);
  });

  test.each([
    { name: "the same user's new token", headers: [bearer('ada', { iat: 1 }), bearer('ada', { iat: 2 })] },
    { name: 'a token id beside the same sub', headers: [bearer('ada', { id: 1 }), bearer('ada', { id: 2 })] },
    { name: 'the first token that comes', headers: [undefined, 'Bearer opaque'] },
    { name: 'a new signature', headers: ['AWS4-HMAC-SHA256 one', 'AWS4-HMAC-SHA256 two'] },
    { name: "another user's read", headers: [bearer('ada'), bearer('bob')], options: { method: 'get' } },
    { name: 'a new token after a 401', headers: ['Bearer one', 'Bearer two'], options: { status: 401 } },
    { name: 'a new token after a 403', headers: ['Bearer one', 'Bearer two'], options: { status: 403 } },
  ])('$name is sent', async ({ headers, options }) => {
    expect((await sendWith(headers, options)).sent).toEqual(headers);
  });

  test('a header that onRetry sets is sent', async () => {
    const onRetry = ({ config }) => config.headers.set('Authorization', bearer('bob'));
    const { api, sent } = scripted([503, 503, 200], { onRetry });
    await finish(api.put('/', {}, { headers: { Authorization: bearer('ada') } }));
    expect(sent[2].headers.authorization).toBe(bearer('bob'));
  });

  test('a token that refreshAuth sets is sent, though its id is new', async () => {
    let id = 0;
    const token = () => jwt(undefined, { id: (id += 1) });
    const { api, sent } = scripted([503, 200], {
      use: [refreshAuth({ token, account: () => 'ada', refresh() {} })],
    });
    await finish(api.put('/'));
    expect(sent[1].headers.authorization).not.toBe(sent[0].headers.authorization);
  });
});

describe.each([
  { name: 'another Bearer token', headers: ['Bearer one', 'Bearer two'] },
  { name: 'another Token', headers: ['token one', 'token two'] },
  { name: 'a token that has gone', headers: [bearer('ada'), undefined] },
  { name: 'a JWT that names nobody', headers: [bearer('ada'), bearer(undefined)] },
])('$name', ({ headers }) => {
  test('is stopped in a page', async () => {
    fakePage();
    expect((await sendWith(headers)).code).toBe(CHANGED);
  });

  test('is sent from a page that uses refreshAuth, which has its own check', async () => {
    fakePage();
    expect((await sendWith(headers, { use: [refreshAuth({ refresh() {} })] })).code).toBe('sent');
  });

  test('is sent from a server', async () => {
    expect((await sendWith(headers)).code).toBe('sent');
  });
});
