import { cleanUp } from './cleanup';

// A proxy named in the environment must not get between a test and its own server.
process.env.no_proxy = '*';

// Many tests refuse a retry on purpose. This marks each warning of that as given; `common/warning.test.ts` tests them.
for (const reason of ['not-idempotent', 'body-not-replayable'])
  globalThis[Symbol.for(`axios-attach-retry.${reason}`)] = true;

afterEach(async () => {
  jest.useRealTimers();
  await cleanUp();
  jest.restoreAllMocks();
});
