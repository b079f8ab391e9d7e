// A real MongoDB on loopback, and a proxy that loses its replies.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import net from 'node:net';
import { delimiter, join } from 'node:path';
import { MongoClient } from 'mongodb';
import { sleep } from './clock';
import { accepts, scratchFolder } from './programs';
import { freePort, listen } from './server';

export const REPLICA_SET = 'test';

function findMongod() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, 'mongod'));
  const program = process.env.MONGOD || onPath.find(existsSync);
  if (program) return program;
  throw new Error(
    'This test needs mongod on the PATH, or its path in MONGOD. To install one: export MONGOD=$(.ci/mongod)',
  );
}

/** A replica set of one member, since transactions and retryable writes need a replica set. */
export class Mongod {
  #program = findMongod();
  #folder = scratchFolder();
  #child;
  #exited;
  #output = '';
  port;
  /** A direct connection, for setting faults and counting documents. */
  client;

  async create() {
    this.port = await freePort();
    await this.#spawn();
    const host = `127.0.0.1:${this.port}`;
    this.client = await MongoClient.connect(`mongodb://${host}`, { directConnection: true });
    await this.command({ replSetInitiate: { _id: REPLICA_SET, members: [{ _id: 0, host }] } });
    await this.#waitForPrimary();
  }

  async destroy() {
    await this.client?.close();
    await this.stop('SIGKILL');
    this.#folder.remove();
  }

  async start() {
    await this.#spawn();
    await this.#waitForPrimary();
  }

  async stop(signal = 'SIGTERM') {
    this.#child?.kill(signal);
    await this.#exited;
  }

  /** Leaves the set without a primary until `stepUp()`. */
  stepDown() {
    return this.command({ replSetStepDown: 600, force: true });
  }

  async stepUp() {
    await this.command({ replSetFreeze: 0 });
    await this.#waitForPrimary();
  }

  command(command) {
    return this.client.db('admin').command(command);
  }

  async #spawn() {
    const flags = [
      `--dbpath=${this.#folder.path}`,
      '--bind_ip=127.0.0.1',
      `--port=${this.port}`,
      '--nounixsocket',
      `--replSet=${REPLICA_SET}`,
      '--oplogSize=16',
      '--wiredTigerCacheSizeGB=0.25',
      '--setParameter=enableTestCommands=1',
      '--setParameter=diagnosticDataCollectionEnabled=false',
      '--setParameter=shutdownTimeoutMillisForSignaledShutdown=100',
    ];
    const child = spawn(this.#program, flags, { stdio: ['ignore', 'pipe', 'pipe'] });
    const keepTail = (text) => (this.#output = `${this.#output}${text}`.slice(-2000));
    child.stdout.on('data', keepTail);
    child.stderr.on('data', keepTail);
    this.#child = child;
    this.#exited = once(child, 'close').catch(keepTail);
    await this.#waitUntil(() => accepts(this.port));
  }

  #waitForPrimary() {
    const hello = () => this.command({ hello: 1 }).catch(() => ({}));
    return this.#waitUntil(async () => (await hello()).isWritablePrimary);
  }

  /** A start under emulation is slow, so this waits for as long as the server lives. The test's timeout bounds it. */
  async #waitUntil(isReady) {
    while (!(await isReady())) {
      await sleep(100);
      const hasEnded = this.#child.exitCode !== null || this.#child.signalCode !== null;
      if (hasEnded) throw new Error(`${this.#program} didn't start, or has stopped:\n${this.#output}`);
    }
  }
}

/** In an OP_MSG, the command's name follows the header, the flags and the start of its document. */
const COMMAND_NAME_OFFSET = 26;

const commandNameIn = (message) =>
  message.toString('latin1', COMMAND_NAME_OFFSET, message.indexOf(0, COMMAND_NAME_OFFSET));

/** A proxy to the server, for one test. It takes each chunk for a message, which holds for small ones on loopback. */
export async function startMongoProxy(serverPort) {
  const port = await freePort();
  let listener;
  let loss;
  let connectionsAllowed = Infinity;

  // A client goes to the addresses that the server gives for its set, so those must be the proxy's. A message states
  // its own length, which stays right because the system's free ports all have five digits.
  const withProxyAddress = (reply) =>
    Buffer.from(
      reply.toString('latin1').replaceAll(`127.0.0.1:${serverPort}`, `127.0.0.1:${port}`),
      'latin1',
    );

  function accept(client) {
    client.on('error', () => {});
    if (connectionsAllowed === 0) {
      client.once('data', () => client.resetAndDestroy());
      return;
    }
    connectionsAllowed -= 1;
    const server = net.connect(serverPort, '127.0.0.1').on('error', () => {});
    let command;
    client.on('close', () => server.destroy());
    server.on('close', () => client.destroy());
    client.on('data', (request) => {
      command = commandNameIn(request);
      server.write(request);
    });
    server.on('data', async (reply) => {
      if (loss?.command !== command) {
        client.write(withProxyAddress(reply));
        return;
      }
      const { beforeClosing } = loss;
      loss = undefined;
      await beforeClosing?.();
      client.destroy();
    });
  }

  const proxy = {
    port,
    async open() {
      listener = await listen(net.createServer(accept), port);
    },
    close: () => listener.stop(),
    /** The server applies the next such command, and the client gets a closed connection in place of the reply. */
    loseReplyTo(command, beforeClosing) {
      loss = { command, beforeClosing };
    },
    /** Lets this many more connections through, and resets the rest. Those that are open stay open. */
    limitNewConnections(count) {
      connectionsAllowed = count;
    },
  };
  await proxy.open();
  return proxy;
}
