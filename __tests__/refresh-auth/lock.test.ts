// Several tabs or processes that share a lock.
import { fakePage } from '../support/browser';
import { many, scriptedClients, statuses } from '../support/clients';
import { advance, finish, sleep, useFakeClock } from '../support/clock';
import { mutex, never } from '../support/scripted';
import { API, checkToken, session } from '../support/sessions';

beforeEach(useFakeClock);

describe.each(scriptedClients)('through %s', (_, connect) => {
  test('under a lock, the refresh is skipped if another tab has made it', async () => {
    for (const [otherTabsToken, refreshes] of [
      ['fresh', 0],
      ['t0', 1],
    ]) {
      const lock = (run) =>
        sleep(50).then(() => {
          state.token = otherTabsToken;
          return run();
        });
      const { auth, refresh, state } = session({ lock });
      const { send } = connect(checkToken, { use: [auth] });
      expect((await finish(send(API))).status).toBe(200);
      expect(refresh).toHaveBeenCalledTimes(refreshes);
    }
  });

  test.each([1, 20, 490])(
    'a tab that sees the stored token %i ms late does not refresh again',
    async (lag) => {
      fakePage();
      const lock = mutex();
      const seenByTab = ['t0', 't0'];
      const refresh = jest.fn(async (tab) => {
        await sleep(100);
        seenByTab[tab] = 'fresh';
        setTimeout(() => seenByTab.fill('fresh'), lag);
      });
      const callFrom = (tab) => {
        const { auth } = session({ token: () => seenByTab[tab], refresh: () => refresh(tab), lock });
        return connect(checkToken, { use: [auth] }).send(API);
      };
      expect(statuses(await finish(Promise.all([callFrom(0), callFrom(1)])))).toEqual([200, 200]);
      expect(refresh).toHaveBeenCalledTimes(1);
    },
  );

  const failingRefresh = () => sleep(100).then(() => Promise.reject(new Error('No refresh token')));

  test.each([
    { name: 'in a page', freeAt: 600 },
    { name: 'in a page with a short timeout', options: { timeout: 800 }, freeAt: 180 },
    { name: 'in a page with a cookie session', options: { token: undefined }, freeAt: 100 },
    { name: 'in a page, if it fails', options: { refresh: failingRefresh }, status: 401, freeAt: 100 },
    { name: 'on a server', isServer: true, freeAt: 100 },
  ])(
    'a refresh of 100 ms frees its calls then, and the lock at $freeAt ms, $name',
    async ({ isServer, options, status = 200, freeAt }) => {
      if (!isServer) fakePage();
      const lock = mutex();
      const { auth } = session({ lock, ...options });
      const { send } = connect((_, number) => (number === 1 ? 401 : 200), { use: [auth] });
      expect((await finish(send(API))).status).toBe(status);
      expect(performance.now()).toBe(100);
      expect(await finish(lock(() => performance.now()))).toBe(freeAt);
    },
  );

  test('of five tabs, the four that skip the refresh pass the lock on at once, within a short timeout', async () => {
    fakePage();
    const [lock, onFailure] = [mutex(), jest.fn()];
    const { state, refresh } = session();
    const callFromNewTab = () => {
      const { auth } = session({ token: () => state.token, refresh, lock, onFailure, timeout: 800 });
      return connect(checkToken, { use: [auth] }).send(API);
    };
    expect(statuses(await finish(many(5, callFromNewTab)))).toEqual(Array(5).fill(200));
    expect(performance.now()).toBe(180);
    expect(refresh).toHaveBeenCalledTimes(1);
    expect(onFailure).not.toHaveBeenCalled();
  });

  test('a lock that comes after the timeout is not used, and one that is held at the timeout is given back', async () => {
    const late = session({ lock: (run) => sleep(2000).then(run), timeout: 1000 });
    expect((await finish(connect(checkToken, { use: [late.auth] }).send(API))).status).toBe(401);
    await advance(2000);
    expect(late.refresh).not.toHaveBeenCalled();

    const unlock = jest.fn();
    const held = session({ lock: (run) => run().finally(unlock), refresh: never, timeout: 1000 });
    await finish(connect(checkToken, { use: [held.auth] }).send(API));
    expect(unlock).toHaveBeenCalledTimes(1);
  });

  test('under a lock, a cookie session is refreshed, unless another account has signed in', async () => {
    for (const [next, count] of [
      ['ada', 1],
      ['bob', 0],
      [undefined, 0],
    ]) {
      let user = 'ada';
      const lock = (run) =>
        sleep(50).then(() => {
          user = next;
          return run();
        });
      const { auth, refresh } = session({ token: undefined, account: () => user, lock });
      await finish(connect(() => 401, { use: [auth] }).send(API));
      expect(refresh).toHaveBeenCalledTimes(count);
    }
  });
});
