// A write is never sent again as another user.
import { refreshAuth } from '../../src';
import { fakePage } from '../support/browser';
import { scriptedClients } from '../support/clients';
import { fail, finish, sleep, useFakeClock } from '../support/clock';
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
    ['userId', (n) => ({ userId: n })],
    ['id', (n) => ({ id: n })],
    ['oid', (n) => ({ oid: n })],
    ['email', (n) => ({ email: `${n}@shop.test` })],
    ['a nested user', (n) => ({ data: { user: { id: n } } })],
    ["Hasura's claim", (n) => ({ 'https://hasura.io/jwt/claims': { 'x-hasura-user-id': n } })],
    [
      "ASP.NET's long claim",
      (n) => ({ 'http://schemas.xmlsoap.org/ws/2005/05/identity/claims/nameidentifier': n }),
    ],
    ["Cognito's name", (n) => ({ 'cognito:username': n })],
    ['org_id', (n) => ({ org_id: n })],
    ["Clerk's organisation", (n) => ({ o: { id: n } })],
    ['tid', (n) => ({ tid: n })],
    ['a custom tenant', (n) => ({ 'custom:tenantId': n })],
    ['a tenant that has gone', (n) => (n === 1 ? { org_id: 1 } : {})],
    ['a user who has come', (n) => (n === 2 ? { userId: 2 } : {})],
  ])('%s tells two tokens apart, though their sub is the same', async (_, claims) => {
    expect((await sendWith([bearer('api', claims(1)), bearer('api', claims(2))])).code).toBe(CHANGED);
  });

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
    {
      name: 'a token with fewer claims for its user',
      headers: [bearer('ada', { email: 'a@shop.test' }), bearer('ada')],
    },
    {
      name: 'a token whose other claims are all new',
      headers: [1, 2].map((n) =>
        bearer('ada', {
          jti: n,
          sid: n,
          uti: n,
          at_hash: n,
          oi_tkn_id: n,
          event_id: n,
          session: { id: n },
          roles: [{ id: n }],
        }),
      ),
    },
    { name: "ASP.NET's renewal", headers: [1, 2].map((iat) => bearer(undefined, { nameid: '7', iat })) },
    { name: 'an id that turns from a number into text', headers: [bearer(7), bearer('7')] },
    {
      name: 'a signature in a parameter',
      headers: [1, 2].map((n) => `OAuth oauth_token="t", oauth_signature="${n}"`),
    },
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

  test("a token that refreshAuth sets is sent if its account is the same, though the token's id is new", async () => {
    let id = 0;
    const token = () => jwt(undefined, { id: (id += 1) });
    const { api, sent } = scripted([503, 200], {
      use: [refreshAuth({ token, account: () => 'ada', refresh() {} })],
    });
    await finish(api.put('/'));
    expect(sent[1].headers.authorization).not.toBe(sent[0].headers.authorization);
  });

  test.each([
    ['org_id', (n) => ({ org_id: n })],
    ["Clerk's o.id", (n) => ({ o: { id: n } })],
    ['a claim that has gone', (n) => (n ? {} : { org_id: 1 })],
  ])("but not if %s says that the token is for another of that account's tenants", async (_, claims) => {
    const token = () => jwt('ada', claims(sent.length));
    const { api, sent } = scripted([503, 200], {
      use: [refreshAuth({ token, account: () => 'ada', refresh() {} })],
    });
    expect((await fail(api.put('/'))).code).toBe(CHANGED);
  });

  test.each([
    { name: 'one more claim', method: 'put', claims: { id: 1, email: 'ada@shop.test' }, ending: 200 },
    { name: 'a new id beside the same sub', method: 'put', claims: { id: 2 }, ending: CHANGED },
    { name: 'a new id beside the same sub', method: 'get', claims: { id: 2 }, ending: 200 },
  ])(
    'a $method whose refresh leaves a token with $name ends with $ending',
    async ({ method, claims, ending }) => {
      let token = jwt('ada', { id: 1 });
      const refresh = () => (token = jwt('ada', claims));
      const { api } = scripted([401, 200], { use: [refreshAuth({ token: () => token, refresh })] });
      const { status, code } = await finish(api.request({ method }).catch((error) => error));
      expect(code ?? status).toBe(ending);
    },
  );
});

describe.each([
  { name: 'another Bearer token', headers: ['Bearer one', 'Bearer two'] },
  { name: 'another Token', headers: ['token one', 'token two'] },
  { name: 'another DPoP token', headers: ['DPoP one', 'DPoP two'] },
  { name: 'another token with no scheme', headers: ['one', 'two'] },
  { name: 'another password', headers: ['Basic YTpi', 'Basic Yzpk'] },
  {
    name: 'a JWT whose only id is that of a role',
    headers: ['ada', 'bob'].map((name) => bearer(undefined, { name, roleId: 2 })),
  },
  { name: 'a token that has gone', headers: [bearer('ada'), undefined] },
  { name: 'a JWT that names nobody', headers: [bearer('ada'), bearer(undefined)] },
])('$name', ({ headers }) => {
  test('is stopped in a page', async () => {
    fakePage();
    expect((await sendWith(headers)).code).toBe(CHANGED);
  });

  test.each([
    { account: () => 'ada', code: 'sent' },
    { account: undefined, code: CHANGED },
  ])('ends as $code in a page whose refreshAuth has the account $account', async ({ account, code }) => {
    fakePage();
    expect((await sendWith(headers, { use: [refreshAuth({ account, refresh() {} })] })).code).toBe(code);
  });

  test('is sent from a server', async () => {
    expect((await sendWith(headers)).code).toBe('sent');
  });
});

describe.each(scriptedClients)('through %s in a page, with an opaque token and no account,', (_, connect) => {
  const API = 'https://api.test';

  /** A PUT gets a 503, and `meanwhile` runs during its wait. */
  async function putWhile(meanwhile) {
    fakePage();
    const session = { token: 'ada-1', count: 1 };
    const refresh = () => (session.token = `ada-${(session.count += 1)}`);
    const answer = ({ url, headers }, number) =>
      number === 1 ? 503 : url.endsWith(headers.authorization.slice(-5)) ? 401 : 200;
    const use = [refreshAuth({ token: () => session.token, refresh, origins: [API] })];
    const { send } = connect(answer, { use, delay: 1000 });
    const [{ status, error }] = await finish(
      Promise.all([send(API, { method: 'PUT' }), sleep(10).then(() => meanwhile(session, send))]),
    );
    return status ?? error.code;
  }

  test('a write is not retried with a token from elsewhere', async () => {
    expect(await putWhile((session) => (session.token = 'bob-1'))).toBe(CHANGED);
  });

  test("it is retried with the token that other calls' refreshes have left", async () => {
    async function expireTwice(_, send) {
      await send(`${API}/refuses/ada-1`);
      await send(`${API}/refuses/ada-2`);
    }
    expect(await putWhile(expireTwice)).toBe(200);
  });
});

test("in a page, a write is not retried with another user's name in auth", async () => {
  fakePage();
  const signIn = (config) => ({ ...config, auth: { username: sent.length ? 'bob' : 'ada', password: 'x' } });
  const { api, sent } = scripted([503, 200], {}, ({ interceptors }) => interceptors.request.use(signIn));
  expect((await fail(api.put('/me'))).code).toBe(CHANGED);
});
