// A refresh that fails, and a 401 that no refresh can fix.
import { many, scriptedClients, statuses } from '../support/clients';
import { advance, fail, finish, sleep, useFakeClock } from '../support/clock';
import { never, scripted } from '../support/scripted';
import {
  API,
  auth,
  checkToken,
  context,
  fromContext,
  numberOf,
  session,
  signedIn,
  stored,
  tokens,
} from '../support/sessions';

beforeEach(useFakeClock);

describe.each(scriptedClients)('through %s', (_, connect) => {
  test.each([
    { name: 'fails', failing: () => sleep(100).then(() => Promise.reject(new Error('no'))), endsAt: 100 },
    { name: 'throws', failing: () => null.length, endsAt: 0 },
    { name: 'hangs', failing: never, endsAt: 30_000 },
  ])('if the refresh $name, each call gets its own 401', async ({ failing, endsAt }) => {
    const refresh = jest.fn(failing);
    const { send, sent } = connect(() => 401, { use: [session({ refresh }).auth] });
    expect(statuses(await finish(many(3, () => send(API))))).toEqual([401, 401, 401]);
    expect(sent).toHaveLength(3);
    expect(refresh).toHaveBeenCalledTimes(1);
    expect(performance.now()).toBe(endsAt);
    expect(jest.getTimerCount()).toBe(0);
    expect(refresh.mock.calls[0][0].signal.aborted).toBe(failing === never);
  });

  test('after a failed refresh, calls sent before it ended share it, and a later one starts another', async () => {
    const outage = new Error('503');
    const onFailure = jest.fn(() => Promise.reject(new Error('ignored')));
    const { auth, refresh } = session({ onFailure }, [outage]);
    const answer = (request, number) => sleep(number === 2 ? 900 : 0).then(() => checkToken(request));
    const { send } = connect(answer, { use: [auth] });
    expect(statuses(await finish(many(2, () => send(API))))).toEqual([401, 401]);
    expect(refresh).toHaveBeenCalledTimes(1);
    expect((await finish(send(API))).status).toBe(200);
    expect(refresh).toHaveBeenCalledTimes(2);
    expect(onFailure.mock.calls).toMatchObject([[{ error: outage, response: { status: 401 } }]]);
  });

  test('from the second failure in a row, calls sent in the next second share it, and a success ends that', async () => {
    const { auth, state, refresh } = session({}, [new Error('1'), new Error('2'), undefined, new Error('3')]);
    let oldestValid = 1;
    const { send } = connect((request) => (numberOf(request) >= oldestValid ? 200 : 401), { use: [auth] });
    const log = [];
    for (const wait of [0, 0, 999, 1, 0, 0]) {
      await advance(wait);
      log.push(`${(await finish(send(API))).status} after ${refresh.mock.calls.length}`);
      oldestValid = state.count + 1;
    }
    expect(log).toEqual(
      [1, 2, 2].map((count) => `401 after ${count}`).concat('200 after 3', '401 after 4', '200 after 5'),
    );
  });

  test('onFailure hears of a timeout, and is not awaited', async () => {
    const onFailure = jest.fn(never);
    const { send } = connect(() => 401, {
      use: [session({ refresh: never, onFailure, timeout: 1000 }).auth],
    });
    await finish(many(3, () => send(API)));
    expect(onFailure.mock.calls).toMatchObject([[{ error: { name: 'TimeoutError' } }]]);
    expect(performance.now()).toBe(1000);
  });

  test.each([
    ['before', 400],
    ['after', 60_000],
  ])(
    'if a refresh and its timer are lost, a call that comes %s its timeout starts another',
    async (_, wait) => {
      const { auth, state } = session({
        refresh: jest.fn(() => (state.token = 't1')).mockImplementationOnce(never),
        timeout: 1000,
      });
      const { send } = connect(checkToken, { use: [auth] });
      void send(API);
      await advance(1);
      // As in a Worker whose request has ended. Clearing the timers also sets the fake clock back.
      jest.clearAllTimers();
      await advance(wait);
      expect((await finish(send(API))).status).toBe(200);
    },
  );

  test('a refresh that succeeds and leaves no token is not repeated by the calls that waited for it', async () => {
    let token = 'old';
    const refresh = jest.fn(() => sleep(100).then(() => (token = undefined)));
    const { send, sent } = connect(() => 401, { use: [auth({ token: () => token, refresh })] });
    expect(statuses(await finish(many(3, () => send(API))))).toEqual([401, 401, 401]);
    expect(sent).toHaveLength(3);
    expect(refresh).toHaveBeenCalledTimes(1);
  });

  test('a 401 to the replay is final, and for 5 s no other starts a refresh', async () => {
    const { auth, refresh } = session();
    const { send, sent } = connect(() => 401, {
      use: [auth],
      shouldRetry: ({ attempt }) => attempt > 1 && undefined,
    });
    expect((await finish(send(API, { retry: { shouldRetry: () => true } }))).status).toBe(401);
    await advance(4999);
    await finish(send(API));
    expect(tokens(sent)).toEqual(['Bearer t0', 'Bearer t1', 'Bearer t1']);
    expect(refresh).toHaveBeenCalledTimes(1);
    await advance(1);
    await finish(send(API));
    expect(refresh).toHaveBeenCalledTimes(2);
  });

  test('a path that always gets a 401 causes one refresh in 5 s, though other calls are accepted', async () => {
    const { auth, refresh } = session();
    const { send } = connect(({ url }) => (url.endsWith('/private') ? 401 : 200), { use: [auth] });
    await finish(
      many(100, (index) => sleep(index * 110).then(() => send(`${API}/${index % 2 ? 'public' : 'private'}`))),
    );
    expect(refresh).toHaveBeenCalledTimes(3);
  });

  describe('onRefused', () => {
    test('hears of each refused replay, is not awaited, and hears of no 401 during the cool-down', async () => {
      const onRefused = jest.fn(never);
      const onFailure = jest.fn();
      const { send } = connect(() => 401, { use: [auth({ token: () => 'old', onRefused, onFailure })] });
      await finish(many(2, () => send(API)));
      await finish(send(API));
      expect(onRefused.mock.calls).toMatchObject(Array(2).fill([{ response: { status: 401 } }]));
      expect(onFailure).not.toHaveBeenCalled();
    });

    test('changes nothing by throwing', async () => {
      const onRefused = () => Promise.reject(new Error('ignored'));
      const { send } = connect(() => 401, { use: [auth({ onRefused })] });
      expect((await finish(send(API))).status).toBe(401);
    });

    test("does not hear of a call with no token and no account that waited for another's refresh", async () => {
      const heard = [];
      const onRefused = () => heard.push(stored());
      const { send } = connect(() => 401, { use: [auth({ refresh: () => sleep(100), onRefused })] });
      await finish(many(3, (index) => context.run(index, () => send(API))));
      expect(heard).toEqual([0]);
    });

    test('does not hear of a replay once another account has signed in', async () => {
      const app = signedIn();
      const onRefused = jest.fn();
      const answer = (_, number) => {
        if (number === 2) app.session = { user: 'bob' };
        return 401;
      };
      const { send, sent } = connect(answer, { use: [auth({ account: app.account, onRefused })] });
      await finish(send(API));
      expect(sent).toHaveLength(2);
      expect(onRefused).not.toHaveBeenCalled();
    });

    test("one user's cool-down does not stop another's refresh", async () => {
      const refresh = jest.fn();
      const { send } = connect(() => 401, { use: [auth({ ...fromContext, refresh })] });
      for (const user of ['ada', 'ada', 'bob'])
        await finish(context.run({ user, token: user }, () => send(API)));
      expect(refresh).toHaveBeenCalledTimes(2);
    });
  });
});

describe('with axios', () => {
  test('a failed refresh is the cause of the 401, and of an error that an interceptor puts in its place', async () => {
    const outage = new Error('503');
    const map = (api) => api.interceptors.response.use(null, () => Promise.reject(new Error('mapped')));
    for (const before of [undefined, map]) {
      const { api } = scripted([401], { use: [session({}, [outage]).auth] }, before);
      expect((await fail(api.get('/'))).cause).toBe(outage);
    }
  });

  test('uploads that always get a 401 and cannot be replayed cause one refresh, and another after the cool-down', async () => {
    let refreshes = 0;
    const { api } = scripted([401], {
      use: [auth({ token: () => `t${refreshes}`, refresh: () => (refreshes += 1) })],
    });
    const upload = () => fail(api.put('/file', new ReadableStream()));
    for (let count = 0; count < 5; count += 1) await upload();
    expect(refreshes).toBe(1);
    await advance(5000);
    await upload();
    expect(refreshes).toBe(2);
  });
});
