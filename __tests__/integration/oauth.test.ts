// The manual's server example, between a real express-session and a real OAuth server that rotates refresh tokens.
import { AsyncLocalStorage } from 'node:async_hooks';
import http from 'node:http';
import axios from 'axios';
import express from 'express';
import expressSession from 'express-session';
import { attachRetry, refreshAuth } from '../../src';
import { many, statuses } from '../support/clients';
import { until } from '../support/clock';
import { exampleWith, loadEsm, toJavaScript } from '../support/manual';
import { listen } from '../support/server';

const { default: Provider } = loadEsm('../../tools/node_modules/oidc-provider/lib/index.js');

const CLIENT = { username: 'shop', password: 'a secret for this test' };
const SCOPE = 'offline_access';
const HOUR_IN_SECONDS = 3600;

/** An issuer that revokes the whole grant if one of its refresh tokens is used twice. */
async function startIssuer() {
  const server = http.createServer();
  const { url } = await listen(server);
  const provider = new Provider(url, {
    clients: [
      {
        client_id: CLIENT.username,
        client_secret: CLIENT.password,
        grant_types: ['authorization_code', 'refresh_token'],
        redirect_uris: [`${url}/callback`],
      },
    ],
    rotateRefreshToken: true,
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    ttl: { AccessToken: HOUR_IN_SECONDS, RefreshToken: 24 * HOUR_IN_SECONDS, Grant: 24 * HOUR_IN_SECONDS },
  });
  const events = [];
  for (const name of ['grant.success', 'grant.error', 'grant.revoked'])
    provider.on(name, () => events.push(name));
  server.on('request', provider.callback());

  /** What a sign-in leaves in a session, once its access token has expired. */
  async function signIn(accountId) {
    const grant = new provider.Grant({ accountId, clientId: CLIENT.username });
    grant.addOIDCScope(SCOPE);
    const grantId = await grant.save();
    const client = await provider.Client.find(CLIENT.username);
    const refreshToken = new provider.RefreshToken({
      accountId,
      client,
      grantId,
      scope: SCOPE,
      gty: 'authorization_code',
    });
    return { userId: accountId, token: `expired-${grantId}`, refreshToken: await refreshToken.save() };
  }
  return { url, provider, events, signIn };
}

/** An API that answers with the account of a valid access token. */
function startApi(provider, accepted) {
  const answer = async ({ headers }, response) => {
    const token = await provider.AccessToken.find(headers.authorization?.replace('Bearer ', ''));
    if (token) accepted.push(token);
    response.writeHead(token ? 200 : 401).end(token?.accountId);
  };
  return listen(http.createServer(answer));
}

async function setUp() {
  // The provider warns of its development defaults, such as its store in memory.
  jest.spyOn(console, 'warn').mockImplementation(() => {});
  const { url, provider, events, signIn } = await startIssuer();
  const accepted = [];
  const api = axios.create({ baseURL: (await startApi(provider, accepted)).url });
  const issuer = axios.create({ baseURL: url, auth: CLIENT });
  const currentUser = new AsyncLocalStorage();
  const names = { api, issuer, currentUser, attachRetry, refreshAuth };
  const example = toJavaScript(exampleWith('docs/refresh-auth.md', 'currentUser'));
  new Function(...Object.keys(names), example)(...Object.values(names));

  /** The requests that have loaded their copy of a session. Each goes on when the test calls its function. */
  const waiting = [];
  const app = express();
  app.use(expressSession({ secret: 'a secret for this test', resave: false, saveUninitialized: false }));
  app.use((request, _, next) => currentUser.run(request.session, next));
  app.post('/sign-in/:name', async (request, response) => {
    Object.assign(request.session, await signIn(request.params.name));
    response.json(request.session);
  });
  app.get('/orders', async (_, response) => {
    await new Promise((goOn) => waiting.push(goOn));
    const [{ value, reason }] = await Promise.allSettled([api.get('/orders')]);
    if (value) response.send(value.data);
    else response.status(reason.status).send(reason.cause?.response?.data.error);
  });
  const browser = axios.create({ baseURL: (await listen(http.createServer(app))).url, validateStatus: null });

  return {
    events,
    issuer,
    expireTokens: () => Promise.all(accepted.splice(0).map((token) => token.destroy())),
    async signIn(name) {
      const { headers, data } = await browser.post(`/sign-in/${name}`);
      return { cookie: headers['set-cookie'][0].split(';')[0], refreshToken: data.refreshToken };
    },
    /** Makes a request for each user. All have loaded their sessions before `release` lets any call the API. */
    async load(users, release = (all) => all.forEach((goOn) => goOn())) {
      const answers = many(users.length, (index) =>
        browser.get('/orders', { headers: { cookie: users[index].cookie } }),
      );
      await until(() => waiting.length === users.length);
      await release(waiting.splice(0));
      return answers;
    },
    hasBeenAccepted: () => accepted.length > 0,
  };
}

test("a page's three requests cause one refresh, and the rotated token works at the next expiry", async () => {
  const { events, signIn, load, expireTokens } = await setUp();
  const ada = await signIn('ada');
  expect(statuses(await load([ada, ada, ada]))).toEqual([200, 200, 200]);
  expect(events).toEqual(['grant.success']);
  await expireTokens();
  expect(statuses(await load([ada, ada, ada]))).toEqual([200, 200, 200]);
  expect(events).toEqual(['grant.success', 'grant.success']);
});

test('a request that loaded its session before the refresh, and calls the API after it, spends no refresh token', async () => {
  const { events, signIn, load, hasBeenAccepted } = await setUp();
  const ada = await signIn('ada');
  const oneAfterTheOther = async ([first, second]) => {
    first();
    await until(hasBeenAccepted);
    second();
  };
  expect(statuses(await load([ada, ada], oneAfterTheOther))).toEqual([200, 200]);
  expect(events).toEqual(['grant.success']);
});

test('each user has a refresh, and the answers, of their own', async () => {
  const { events, signIn, load } = await setUp();
  const ada = await signIn('ada');
  const bob = await signIn('bob');
  const answers = await load([ada, bob, ada, bob]);
  expect(answers.map(({ data }) => data)).toEqual(['ada', 'bob', 'ada', 'bob']);
  expect(events).toEqual(['grant.success', 'grant.success']);
});

test('a refresh token that is spent twice revokes the grant, and invalid_grant is the cause of each 401', async () => {
  const { events, issuer, signIn, load } = await setUp();
  const ada = await signIn('ada');
  await issuer.post(
    '/token',
    new URLSearchParams({ grant_type: 'refresh_token', refresh_token: ada.refreshToken }),
  );
  expect(await load([ada, ada])).toMatchObject(Array(2).fill({ status: 401, data: 'invalid_grant' }));
  expect(events).toContain('grant.revoked');
});

test("the manual's expiresAt example gets a first token, and renews it before it expires, with no 401", async () => {
  jest.spyOn(console, 'warn').mockImplementation(() => {});
  // The issuer and the client share this clock.
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'], advanceTimers: true });
  const { url, provider, events, signIn } = await startIssuer();
  const api = axios.create({ baseURL: (await startApi(provider, [])).url });
  const session = { ...(await signIn('ada')), token: undefined };
  const names = {
    api,
    issuer: axios.create({ baseURL: url, auth: CLIENT }),
    session,
    attachRetry,
    refreshAuth,
  };
  new Function(...Object.keys(names), toJavaScript(exampleWith('docs/refresh-auth.md', 'expires_in')))(
    ...Object.values(names),
  );

  const attemptsOfBurst = async () =>
    (await many(5, () => api.get('/orders'))).map(({ config }) => config.retryState.attempts);
  expect(await attemptsOfBurst()).toEqual([1, 1, 1, 1, 1]);
  jest.setSystemTime(session.expiresAt - 60_000);
  await attemptsOfBurst();
  expect(events).toEqual(['grant.success']);
  jest.setSystemTime(session.expiresAt - 9000);
  expect(await attemptsOfBurst()).toEqual([1, 1, 1, 1, 1]);
  expect(events).toEqual(['grant.success', 'grant.success']);
});
