// Through the real SDK.
import { context, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { circuitBreaker, failover, openTelemetry, rateLimit } from '../../src';
import { many, scriptedClients } from '../support/clients';
import { finish, useFakeClock } from '../support/clock';
import { never, scripted } from '../support/scripted';

beforeAll(() => context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable()));
afterAll(() => context.disable());

class OnDemandReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

function startSdk() {
  const exporter = new InMemorySpanExporter();
  const reader = new OnDemandReader();
  return {
    tracer: new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer(
      'test',
    ),
    meter: new MeterProvider({ readers: [reader] }).getMeter('test'),
    spans: () => exporter.getFinishedSpans().filter(({ kind }) => kind === SpanKind.CLIENT),
    async counts() {
      const [{ metrics }] = (await reader.collect()).resourceMetrics.scopeMetrics;
      return metrics.flatMap(({ descriptor, dataPoints }) =>
        dataPoints.map(({ attributes, value }) => [descriptor.name, attributes, value]),
      );
    },
  };
}

describe.each(scriptedClients)('through %s', (_, connect) => {
  function setUp(steps, more = []) {
    const { tracer, meter, ...sdk } = startSdk();
    const answer = (_, number) => steps[Math.min(number, steps.length) - 1];
    return {
      tracer,
      ...sdk,
      ...connect(answer, { delay: 0, use: [openTelemetry({ tracer, meter }), ...more] }),
    };
  }

  test('each attempt is a client span, with no query string or credential', async () => {
    const { send, spans } = setUp([503, 'ECONNRESET', 200]);
    await send('https://user:secret@api.test/a?key=secret#secret');
    const common = {
      'http.request.method': 'GET',
      'server.address': 'api.test',
      'server.port': 443,
      'url.full': 'https://api.test/a',
    };
    expect(spans().map(({ name, status, attributes }) => ({ name, status, attributes }))).toEqual([
      {
        name: 'GET',
        status: { code: SpanStatusCode.ERROR },
        attributes: { ...common, 'http.response.status_code': 503, 'error.type': '503' },
      },
      {
        name: 'GET',
        status: { code: SpanStatusCode.ERROR },
        attributes: { ...common, 'http.request.resend_count': 1, 'error.type': 'ECONNRESET' },
      },
      {
        name: 'GET',
        status: { code: SpanStatusCode.UNSET },
        attributes: { ...common, 'http.request.resend_count': 2, 'http.response.status_code': 200 },
      },
    ]);
  });

  test.each([
    {
      url: 'http://api.test',
      method: 'PURGE',
      name: 'HTTP',
      attributes: {
        'http.request.method': '_OTHER',
        'http.request.method_original': 'PURGE',
        'server.port': 80,
      },
    },
    {
      url: 'https://[::1]:8443/a',
      method: 'post',
      name: 'POST',
      attributes: { 'server.address': '::1', 'server.port': 8443 },
    },
    { url: '/a?b', method: 'GET', name: 'GET', attributes: { 'url.full': '/a' } },
  ])('$url with the method $method is named $name', async ({ url, method, name, attributes }) => {
    const { send, spans } = setUp([400]);
    await send(url, { method });
    expect(spans()).toMatchObject([{ name, attributes: { 'error.type': '400', ...attributes } }]);
  });

  test("each span is under its own caller's, through a wait and a queue", async () => {
    const { send, spans, tracer } = setUp([503, 503, 200], [rateLimit({ limit: 1, per: 5 })]);
    const callUnder = (index) => (parent) =>
      send(`https://api.test/${index}`).then(() => parent.spanContext().spanId);
    const parents = await many(3, (index) => tracer.startActiveSpan('caller', callUnder(index)));
    expect(spans()).toHaveLength(5);
    for (const { attributes, parentSpanContext } of spans()) {
      expect(parentSpanContext.spanId).toBe(parents[attributes['url.full'].at(-1)]);
    }
  });

  test('an attempt that is interrupted ends its span', async () => {
    useFakeClock();
    const { send, spans } = setUp([never()]);
    await finish(send('https://api.test', { retry: { deadline: 20 } }));
    expect(spans()).toMatchObject([
      { status: { code: SpanStatusCode.ERROR }, attributes: { 'error.type': 'TimeoutError' } },
    ]);
  });

  test("a 304 and the caller's own abort are no errors", async () => {
    const { send, spans } = setUp([304, never()]);
    await send('https://api.test');
    const controller = new AbortController();
    setTimeout(() => controller.abort(), 10);
    await send('https://api.test', { signal: controller.signal });
    expect(spans()).toHaveLength(2);
    for (const { status, attributes } of spans()) {
      expect(status.code).toBe(SpanStatusCode.UNSET);
      expect(attributes['error.type']).toBeUndefined();
    }
  });

  test('a span names the endpoint that was tried, and an attempt that an open circuit rejects has none', async () => {
    const endpoints = ['https://a.test', 'https://b.test'];
    const { send, spans } = setUp([503], [failover(endpoints), circuitBreaker({ failures: 1, after: 0 })]);
    await send(endpoints[0]).then(() => send(endpoints[0]));
    expect(spans().map(({ attributes }) => attributes['url.full'])).toEqual(endpoints);
  });

  test('retries and the calls given up are counted by reason', async () => {
    const { send, counts } = setUp([503, 503, 'ECONNRESET', 404]);
    await send('https://api.test/a?key=secret');
    await send('https://api.test/b', { signal: AbortSignal.abort() });
    const server = { 'http.request.method': 'GET', 'server.address': 'api.test', 'server.port': 443 };
    expect(await counts()).toEqual([
      ['http.client.retries', { ...server, reason: '503' }, 2],
      ['http.client.retries', { ...server, reason: 'ECONNRESET' }, 1],
      ['http.client.give_ups', { ...server, reason: 'not-retryable' }, 1],
      ['http.client.give_ups', { ...server, reason: 'aborted' }, 1],
    ]);
  });
});

test('a per-attempt interceptor runs inside the span, which has the URL that it made', async () => {
  const { tracer, spans } = startSdk();
  const propagate = (config) => ({ ...config, url: `/${trace.getActiveSpan().spanContext().spanId}` });
  const { api } = scripted([503, 200], { delay: 0, use: [openTelemetry({ tracer })] }, (api) =>
    api.interceptors.request.use(propagate),
  );
  await api.get('/');
  expect(spans().map(({ attributes }) => attributes['url.full'])).toEqual(
    [0, 1].map((index) => `https://api.test/${spans()[index].spanContext().spanId}`),
  );
});

test.each([
  ['no interceptor', undefined],
  ['an async interceptor', (api) => api.interceptors.request.use(async (config) => config)],
])('after %s, each attempt leaves inside its own span', async (_, before) => {
  const { tracer, spans } = startSdk();
  const active = [];
  const answer = () => (active.push(trace.getActiveSpan()?.spanContext().spanId) === 1 ? 503 : 200);
  await scripted([answer], { delay: 0, use: [openTelemetry({ tracer })] }, before).api.get('/');
  expect(active).toEqual([0, 1].map((index) => spans()[index].spanContext().spanId));
});

test('a meter alone is enough', async () => {
  const { meter, counts } = startSdk();
  await scripted([503, 200], { delay: 0, use: [openTelemetry({ meter })] }).api.get('/');
  expect(await counts()).toHaveLength(1);
});
