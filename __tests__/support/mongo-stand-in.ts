import net from 'node:net';
import { BSON } from 'mongodb';
import { listen } from './server';

const [OP_REPLY, OP_QUERY, OP_MSG] = [1, 2004, 2013];

function readCommand(message) {
  const legacy = message.readInt32LE(12) === OP_QUERY;
  // OP_QUERY has flags, a collection name and two counts before its document. OP_MSG has flags and a section kind.
  const start = legacy ? message.indexOf(0, 20) + 9 : 21;
  return { legacy, command: BSON.deserialize(message.subarray(start, start + message.readInt32LE(start))) };
}

function encodeAnswer(request, legacy, document) {
  const head = Buffer.alloc(legacy ? 36 : 21);
  const body = BSON.serialize(document);
  head.writeInt32LE(head.length + body.length, 0);
  head.writeInt32LE(request.readInt32LE(4), 8);
  head.writeInt32LE(legacy ? OP_REPLY : OP_MSG, 12);
  if (legacy) head.writeInt32LE(1, 32);
  return Buffer.concat([head, body]);
}

/**
 * Enough of a replica set's primary for the official driver. It meets the nth read or write with the nth step:
 * an answer, or a function of the socket. After the last step they all succeed.
 */
export async function startMongo(steps, port = 0) {
  const commands = [];
  const answer = (command, socket) => {
    const [name] = Object.keys(command);
    if (/^(hello|ismaster)$/i.test(name)) {
      const me = `127.0.0.1:${server.port}`;
      const limits = { maxBsonObjectSize: 2 ** 24, maxWriteBatchSize: 2, logicalSessionTimeoutMinutes: 30 };
      return {
        ok: 1,
        ismaster: true,
        isWritablePrimary: true,
        setName: 'set',
        hosts: [me],
        me,
        minWireVersion: 0,
        maxWireVersion: 21,
        ...limits,
      };
    }
    if (name === 'endSessions' || name === 'abortTransaction') return { ok: 1 };
    const step = steps[commands.push(name) - 1] ?? { ok: 1, n: command.documents?.length ?? 1 };
    return typeof step === 'function' ? void step(socket) : step;
  };
  let resets = false;
  const accept = (socket) => {
    if (resets) return socket.once('data', () => socket.resetAndDestroy());
    let pending = Buffer.alloc(0);
    return socket
      .on('error', () => {})
      .on('data', (chunk) => {
        pending = Buffer.concat([pending, chunk]);
        while (pending.length >= 4 && pending.length >= pending.readInt32LE(0)) {
          const message = pending.subarray(0, pending.readInt32LE(0));
          pending = pending.subarray(message.length);
          const { legacy, command } = readCommand(message);
          const document = answer(command, socket);
          if (document) socket.write(encodeAnswer(message, legacy, document));
        }
      });
  };
  const server = await listen(net.createServer(accept), port);
  return { ...server, commands, resetNewConnections: () => (resets = true) };
}
