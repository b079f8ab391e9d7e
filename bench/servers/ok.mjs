// A server that answers every request at once, in a process of its own.
import http from 'node:http';

const server = http.createServer((request, response) => response.end('{"id":1}'));
server.listen(0, '127.0.0.1', () => process.send(server.address().port));
process.on('disconnect', () => process.exit());
