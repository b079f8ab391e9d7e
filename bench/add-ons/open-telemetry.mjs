// CPU time per call with the real OpenTelemetry SDK, as a ratio to attachRetry without the add-on.
import { context, SpanKind } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { attachRetry, openTelemetry } from 'axios-attach-retry';
import { createClient } from '../clients.mjs';
import { cpuTime, interleave } from '../measure.mjs';
import { createApi, forkServer, printRow } from './harness.mjs';

const TOGETHER = 10;

// Spans are batched and then thrown away, so the cost of sending them to a collector isn't counted.
let spansExported = 0;
let spansExpected = 0;
const exporter = {
  export(spans, done) {
    spansExported += spans.length;
    done({ code: 0 });
  },
  async shutdown() {},
};

/** Counters do no work unless their provider has a reader. */
class IdleReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

// The context manager slows every promise in the process, so all the contenders pay for it.
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
const tracerProvider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter)] });
const tracer = tracerProvider.getTracer('bench');
const meter = new MeterProvider({ readers: [new IdleReader()] }).getMeter('bench');

/** A function for each contender that makes one call. The span by hand shows the SDK's own share of the cost. */
function contendersOn(makeClient) {
  const plain = makeClient({});
  const traced = makeClient({ use: [openTelemetry({ tracer, meter })] });
  return {
    attachRetry: () => plain.get('/items'),
    'with openTelemetry'() {
      spansExpected += 1;
      return traced.get('/items');
    },
    'in an empty span, by hand'() {
      spansExpected += 1;
      return tracer.startActiveSpan('GET', { kind: SpanKind.CLIENT }, (span) =>
        plain.get('/items').finally(() => span.end()),
      );
    },
  };
}

async function compare(title, makeClient, count) {
  const measure = async (call) => (await cpuTime(call, count, TOGETHER)) / count;
  const results = await interleave(contendersOn(makeClient), measure, { rounds: 31, warmUp: 15 });
  console.log(title);
  for (const { name, ratio, value } of results) {
    printRow(name, `${ratio.toFixed(2)}x (${Math.round(value)} µs)`);
  }
}

const server = await forkServer(new URL('../servers/ok.mjs', import.meta.url));
function overSocket(options) {
  const api = createApi({ baseURL: server.url });
  attachRetry(api, options);
  return api;
}
await compare('CPU per call, over a socket', overSocket, 100);
server.stop();

const withoutIo = (options) => createClient('ours', options, () => ({ status: 200, data: '{"id":1}' }));
await compare('The same with no I/O', withoutIo, 300);

await tracerProvider.shutdown();
console.log(`The SDK exported ${spansExported} spans for ${spansExpected} traced calls`);
