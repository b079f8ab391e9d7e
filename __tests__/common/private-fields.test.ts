// What happens when another library no longer has a private field that we read. Those of Node's sockets and of
// follow-redirects are in attach-retry/never-connected.test.ts.
import { EventEmitter } from 'node:events';
import NodeForm from 'form-data';
import { retryPostgres } from '../../src';
import { isSingleUse } from '../../src/http/body';
import { cloneNodeForm } from '../../src/node/form-data';
import { advance, fail, useFakeClock } from '../support/clock';
import { errorWith, never } from '../support/scripted';

describe('a form-data form', () => {
  function form() {
    const made = new NodeForm();
    made.append('item', 'book');
    return made;
  }

  test('that has all its fields can be resent', () => {
    expect(isSingleUse(form())).toBe(false);
  });

  test.each(['_streams', '_released', '_boundary'])('without %s is sent once', (field) => {
    const changed = form();
    const boundary = changed.getBoundary();
    changed.getBoundary = () => boundary;
    delete changed[field];
    expect(isSingleUse(changed)).toBe(true);
    expect(cloneNodeForm(changed)).toBeUndefined();
  });
});

describe('a pg client', () => {
  beforeEach(useFakeClock);

  /** A pool of one client that is running a statement, on a Unix socket. */
  function setUp(query) {
    const cancel = jest.fn();
    class Connection extends EventEmitter {
      stream = { destroy() {} };
      connect() {
        setTimeout(() => this.emit('connect'), 1);
      }
    }
    Connection.prototype.cancel = cancel;
    const client = Object.assign(new EventEmitter(), {
      connection: new Connection(),
      readyForQuery: false,
      host: '/run/postgresql',
      port: 5432,
      processID: 1,
      secretKey: 2,
      query,
      release: jest.fn(),
    });
    return { pool: { connect: async () => client }, client, cancel, prototype: Connection.prototype };
  }

  test.each([
    { missing: 'nothing', remove() {}, cancels: 1 },
    ...['connection', 'readyForQuery', 'host', 'processID', 'secretKey'].map((field) => ({
      missing: field,
      remove: ({ client }) => delete client[field],
      cancels: 0,
    })),
    { missing: 'connection.stream', remove: ({ client }) => delete client.connection.stream, cancels: 0 },
    ...['connect', 'cancel', 'on', 'removeListener'].map((method) => ({
      missing: `connection.${method}`,
      remove: ({ prototype }) => (prototype[method] = undefined),
      cancels: 0,
    })),
  ])(
    'that lacks $missing is closed at the deadline, after $cancels cancel requests',
    async ({ remove, cancels }) => {
      const parts = setUp(async () => ({}));
      remove(parts);
      const error = await fail(retryPostgres(parts.pool, never, { deadline: 5000 }));
      await advance(5000);
      expect(error.name).toBe('TimeoutError');
      expect(parts.cancel).toHaveBeenCalledTimes(cancels);
      expect(parts.client.release.mock.calls).toEqual([[true]]);
    },
  );

  test("whose error at COMMIT has no severity isn't taken to have rolled back", async () => {
    const { pool } = setUp(async (text) =>
      text === 'COMMIT' ? Promise.reject(errorWith({ code: 'P0001' })) : {},
    );
    const work = jest.fn();
    const error = await fail(retryPostgres(pool, work));
    expect(error.code).toBe('ERR_COMMIT_UNKNOWN');
    expect(work).toHaveBeenCalledTimes(1);
  });
});
