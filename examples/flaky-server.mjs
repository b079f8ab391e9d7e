// A shop with bad days, on a free loopback port.
import { once } from 'node:events';
import http from 'node:http';
import { sendCatalogue } from './catalogue.mjs';

export async function startFlakyServer() {
  const visits = new Map();
  const orders = [];

  const routes = {
    '/report': (visit, response) => response.writeHead(visit < 3 ? 503 : 200).end(),
    '/search': (visit, response) =>
      (visit < 2 ? response.writeHead(429, { 'retry-after': 1 }) : response).end(),
    '/stock': (visit, response) => (visit < 2 ? response.socket.resetAndDestroy() : response.end()),
    '/orders'(visit, response, { headers }) {
      const key = headers['idempotency-key'];
      if (key && orders.includes(key)) return response.writeHead(201).end();
      // The worst case: the order is stored, and the answer is lost.
      orders.push(key);
      return response.socket.resetAndDestroy();
    },
    '/token': (visit, response) => response.end('fresh'),
    '/account': (visit, response, { headers }) =>
      response.writeHead(headers.authorization === 'Bearer fresh' ? 200 : 401).end(),
    '/eu/prices': (visit, response) => response.writeHead(503).end(),
    '/us/prices': (visit, response) => response.end('us'),
    '/catalogue': (visit, response, request) => sendCatalogue(request, response),
  };

  const server = http.createServer((request, response) => {
    visits.set(request.url, (visits.get(request.url) ?? 0) + 1);
    const route = routes[request.url] ?? (() => response.writeHead(404).end());
    request.resume().on('end', () => route(visits.get(request.url), response, request));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, orders, stop: () => server.close() };
}
