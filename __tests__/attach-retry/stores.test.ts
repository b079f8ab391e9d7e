// Applications put what we hand out into stores, which freeze it or wrap it in proxies.
import { configureStore, createSlice } from '@reduxjs/toolkit';
import { makeAutoObservable, observable, runInAction } from 'mobx';
import { reactive } from 'vue';
import { createBudget, rateLimit, refreshAuth, retry } from '../../src';
import { fail, finish, sleep, useFakeClock } from '../support/clock';
import { flaky, scripted, stopReason } from '../support/scripted';

beforeEach(useFakeClock);

describe('Redux Toolkit', () => {
  /** Gives a function that puts a value in a store, which freezes it deeply. */
  function createKeep() {
    const { reducer, actions } = createSlice({
      name: 'errors',
      initialState: {},
      reducers: { keep: (state, { payload }) => void (state.last = payload) },
    });
    const middleware = (defaults) => defaults({ serializableCheck: false, immutableCheck: false });
    const store = configureStore({ reducer, middleware });
    return (value) => {
      store.dispatch(actions.keep(value));
      expect(Object.isFrozen(value)).toBe(true);
    };
  }

  const keepers = [
    {
      name: 'an earlier interceptor keeps each failed response',
      connect: (steps, keep, options) =>
        scripted(steps, options, ({ interceptors }) =>
          interceptors.response.use(null, (error) => {
            keep(error.response);
            throw error;
          }),
        ),
    },
    {
      name: 'onRetry keeps the response',
      connect: (steps, keep, options) =>
        scripted(steps, { ...options, onRetry: ({ response }) => keep(response) }),
    },
    {
      name: 'onRetry keeps the config',
      connect: (steps, keep, options) =>
        scripted(steps, { ...options, onRetry: ({ config }) => keep(config) }),
    },
  ];

  describe.each(keepers)('when $name', ({ connect }) => {
    test.each([
      { with: 'no options', options: () => ({}) },
      { with: 'an add-on and a budget', options: () => ({ use: [rateLimit()], budget: createBudget() }) },
    ])('the call is retried as it was, with $with', async ({ options }) => {
      const { api, sent } = connect([503, 503, 200], createKeep(), options());
      api.interceptors.request.use((config) => config);
      const { config } = await finish(api.put('/', { rows: [1] }));
      expect(config.retryState).toMatchObject({ attempts: 3, history: [{ status: 503 }, { status: 503 }] });
      expect(sent.map(({ data }) => data)).toEqual(Array(3).fill('{"rows":[1]}'));
    });

    test('a call that fails ends with its own error', async () => {
      const onGiveUp = jest.fn();
      const { api } = connect([503, 404], createKeep(), { onGiveUp });
      expect((await fail(api.get('/'))).response.status).toBe(404);
      expect(onGiveUp.mock.calls).toMatchObject([[{ attempt: 2, reason: 'not-retryable' }]]);
    });
  });

  test('a call ends though onGiveUp freezes all that it gets and then throws', async () => {
    const keep = createKeep();
    const onGiveUp = ({ config, response }) => {
      keep({ config, response });
      throw new Error('from the hook');
    };
    expect((await fail(scripted([404], { onGiveUp }).api.get('/'))).message).toBe('from the hook');
  });
});

describe('Vue', () => {
  test('configs may be kept in reactive state and read from there', async () => {
    const pending = reactive([]);
    const { api, sent } = scripted([503, 200], {}, ({ interceptors }) =>
      interceptors.request.use((config) => {
        if (!pending.some(({ data }) => data.id === config.data.id)) pending.push(config);
        return pending.find((kept) => kept === reactive(config)) ?? config;
      }),
    );
    await finish(Promise.all([api.put('/1', { id: 1 }), api.put('/2', { id: 2 })]));
    expect(sent.map(({ data }) => data)).toEqual(['{"id":1}', '{"id":2}', '{"id":1}']);
  });

  test('options in reactive state work, a budget and add-ons included', async () => {
    const options = reactive({
      budget: createBudget(),
      use: [rateLimit({ limit: 5, per: 1000 })],
      retries: 1,
    });
    const { api, sent } = scripted([503], options);
    expect(stopReason(await fail(api.get('/')))).toBe('retries-exhausted');
    expect(sent).toHaveLength(2);
    expect(await finish(retry(flaky(new Error()), { budget: options.budget }))).toBe('done');
  });

  test('a reactive body is resent as it was', async () => {
    const form = reactive({ tags: ['a'] });
    const { api, sent } = scripted([503, 200], { onRetry: () => form.tags.push('b') });
    await finish(api.put('/', form));
    expect(sent.map(({ data }) => data)).toEqual(['{"tags":["a"]}', '{"tags":["a"]}']);
  });
});

describe('MobX', () => {
  class Cart {
    items = [{ sku: 1 }];
    constructor() {
      makeAutoObservable(this);
    }
  }

  async function busyRateLimit() {
    const use = [rateLimit({ limit: 1, per: 1000 })];
    await finish(scripted([200], { use }).api.get('/'));
    return use;
  }

  describe.each([
    { name: 'a store', make: () => new Cart() },
    { name: 'an observable object', make: () => observable({ items: [{ sku: 1 }] }) },
    { name: 'an object with an observable array', make: () => ({ items: observable([{ sku: 1 }]) }) },
  ])('$name that is edited after the call', ({ make }) => {
    test.each([
      { under: 'no add-on', addOns: () => [] },
      {
        under: 'refreshAuth',
        addOns: () => [refreshAuth({ token: () => sleep(5).then(() => 't'), refresh() {} })],
      },
      { under: 'rateLimit', addOns: busyRateLimit },
    ])('is sent as it was under $under', async ({ addOns }) => {
      const cart = make();
      const { api, sent } = scripted([503, 200], { use: await addOns() });
      const call = api.put('/', cart);
      runInAction(() => cart.items.push({ sku: 2 }));
      await finish(call);
      expect(sent.map(({ data }) => data)).toEqual(Array(2).fill('{"items":[{"sku":1}]}'));
    });
  });
});
