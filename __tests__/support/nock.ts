// nock patches Node's `http` for the whole process as soon as it loads. If a filter such as `-t` leaves a file with no test to
// run, jest skips its `afterAll`, and the patch would break the real sockets of later files. So it waits for `beforeAll`.
import nock from 'nock';

nock.restore();
beforeAll(() => nock.activate());
afterAll(() => nock.restore());

export { nock };
