import { errorOrValue, stopWith } from '../../core/attempt-result.js';
import { addCause } from '../../core/errors.js';
import { callback, count, duration, readOptions } from '../../core/options.js';
import { Clock, SECOND } from '../../core/time.js';
import type { HttpCall, OutgoingRequest, PendingRequest, Send } from '../../http/call.js';
import { unsentResult, type HttpResult, type Target } from '../../http/result.js';
import type { AddOn } from '../../http/types.js';
import { healthIn, healthMiddleware, type Health } from '../shared/health.js';
import { LruMap } from '../shared/caches.js';
import { addOn, isExempt, notify, ORDER, withCheck } from '../shared/middleware.js';
import { originOf } from '../shared/url-keys.js';
import { Circuit, type CallRecord, type Settings } from './circuit.js';

/** The options of `circuitBreaker`. */
export interface CircuitBreakerOptions {
  /**
   * How many calls in a row must fail before the circuit opens. Each counts once, however often it is retried.
   * @default 5
   */
  failures?: number | undefined;
  /**
   * How long ago the first of them must have been sent, in milliseconds.
   * @default 2000
   */
  after?: number | undefined;
  /**
   * Hears when a circuit opens or closes. What it throws is ignored.
   * @default none
   * @example onChange: ({ origin, open }) => gauge.set({ origin }, Number(open))
   */
  onChange?: ((change: { readonly origin: string; readonly open: boolean }) => unknown) | undefined;
}

const rules = {
  failures: count,
  after: duration,
  onChange: callback,
};

/** The circuits of one breaker, as one call meets them. */
class BreakerCall {
  private readonly records = new Map<Circuit, CallRecord>();
  private lastFailure: unknown;
  /** The circuit of the current attempt, once that has been let through to be sent. */
  private passed: Circuit | undefined;
  /** The open circuit that has chosen the current attempt as its probe. */
  private probed: Circuit | undefined;
  private rejection: HttpResult | undefined;

  constructor(
    private readonly call: HttpCall,
    private readonly circuitOf: (target: Target) => Circuit,
  ) {}

  async send(pending: PendingRequest, next: Send): Promise<HttpResult> {
    this.passed = this.probed = undefined;
    const rejection = this.check(pending.target);
    if (rejection) return rejection;

    // An interceptor may yet set the host, and a queue may take long, so it is checked again just before sending.
    const result = await next(withCheck(pending, (outgoing) => this.letThrough(outgoing)));
    // The response interceptors have seen that error, and may have mapped it.
    if (this.rejection) return { ...this.rejection, delivered: result.delivered };

    if (healthIn(result, this.call) !== 'failing') return result;
    this.lastFailure = errorOrValue(result.outcome);
    return this.circuitOf(result.target).isOpen ? { ...result, next: stopWith('circuit-open') } : result;
  }

  record(health: Health): void {
    const circuit = this.passed;
    const callRecord = circuit && this.records.get(circuit);
    if (!callRecord) return;
    circuit.noteUse();
    if (health === 'up') circuit.close();
    if (health === 'failing') circuit.recordFailure(callRecord);
  }

  private letThrough({ target }: OutgoingRequest): undefined {
    const rejection = this.check(target);
    if (rejection) throw rejection.outcome.error;
    const circuit = this.circuitOf(target);
    if (!this.records.has(circuit)) this.records.set(circuit, circuit.newRecord());
    this.passed = circuit;
  }

  /** The result of an attempt that an open circuit rejects, or nothing if it may go. */
  private check(target: Target): HttpResult | undefined {
    const circuit = this.circuitOf(target);
    circuit.closeIfIdle();
    if (circuit.isOpen && circuit !== this.probed && circuit.takeProbe()) this.probed = circuit;
    this.rejection = circuit.isOpen && circuit !== this.probed ? this.reject(target) : undefined;
    return this.rejection;
  }

  private reject(target: Target): HttpResult {
    const error = this.call.createError(
      'ERR_CIRCUIT_OPEN',
      'The circuit is open, because the server keeps failing',
    );
    addCause(error, this.lastFailure);
    return { ...unsentResult(target, error), kind: 'transient', next: stopWith('circuit-open') };
  }
}

/**
 * Makes calls fail at once, with the code `ERR_CIRCUIT_OPEN`, while their origin is down. It gives up calls that
 * retries might have saved, so that callers don't wait.
 * @example attachRetry(api, { use: [circuitBreaker()] });
 */
export function circuitBreaker(options?: CircuitBreakerOptions): AddOn {
  const settings = readOptions<Settings & CircuitBreakerOptions>(
    { failures: 5, after: 2 * SECOND },
    options,
    rules,
  );
  const clock = new Clock();
  const circuits = new LruMap<string, Circuit>();

  function circuitOf(target: Target): Circuit {
    const origin = originOf(target);
    const onChange = (open: boolean) => notify(settings.onChange, { origin, open });
    return circuits.use(origin, () => new Circuit(settings, clock, onChange));
  }

  return addOn('circuitBreaker', (call) => {
    if (isExempt(call)) return [];
    const breakerCall = new BreakerCall(call, circuitOf);
    return [
      { order: ORDER.circuit, send: (pending, next) => breakerCall.send(pending, next) },
      healthMiddleware(call, (health) => breakerCall.record(health)),
    ];
  });
}
