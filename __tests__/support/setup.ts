import { cleanUp } from './cleanup';

// A proxy named in the environment must not get between a test and its own server.
process.env.no_proxy = '*';

afterEach(async () => {
  jest.useRealTimers();
  await cleanUp();
  jest.restoreAllMocks();
});
