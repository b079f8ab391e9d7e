import { addCause } from '../core/errors.js';
import { duration, isBetween, readOptions } from '../core/options.js';
import type { Target } from '../core/report.js';
import { Clock, SECOND } from '../core/time.js';
import type { HttpCall, HttpReport, Outgoing, Plan, Send } from '../http/call.js';
import { addOn, STAGES, withCheck } from './layers.js';
import type { AddOn } from '../http/public-types.js';
import { isExempt } from './exempt.js';
import { healthIn, healthLayer, type Health } from './health.js';
import { originOf } from './places.js';
import type { CircuitBreakerOptions } from './public-types.js';
import { RecentMap } from './recent.js';

const PROBE_INTERVAL = SECOND;

const rules = {
  failures: {
    accepts: (value: unknown) => Number.isInteger(value) && isBetween(value, 1),
    expected: 'a whole number from 1',
  },
  after: duration,
};

/** The circuit of one origin. Times are on the breaker's clock. */
class Circuit {
  isOpen = false;
  private failuresInARow = 0;
  private firstFailureSentAt = Infinity;
  private lastSuccessSentAt = -Infinity;
  private lastProbeAt = 0;

  constructor(private readonly settings: { readonly failures: number; readonly after: number }) {}

  /** An open circuit lets one attempt a second through, even if the one before it still hangs. */
  takeProbe(now: number): boolean {
    if (now - this.lastProbeAt < PROBE_INTERVAL) return false;
    this.lastProbeAt = now;
    return true;
  }

  record(health: Health, sentAt: number, now: number): void {
    if (health === 'up') {
      this.isOpen = false;
      this.failuresInARow = 0;
      this.firstFailureSentAt = Infinity;
      this.lastSuccessSentAt = Math.max(this.lastSuccessSentAt, sentAt);
    }
    // An attempt that was sent before one that succeeded is old news, however late it times out.
    if (health !== 'failing' || sentAt < this.lastSuccessSentAt || this.isOpen) return;
    this.failuresInARow += 1;
    this.firstFailureSentAt = Math.min(this.firstFailureSentAt, sentAt);
    const { failures, after } = this.settings;
    this.isOpen = this.failuresInARow >= failures && now - this.firstFailureSentAt >= after;
    this.lastProbeAt = now;
  }
}

/** The circuits of one breaker, as one call meets them. */
class Passage {
  private lastFailure: unknown;
  /** Where the current attempt is going, and since when. */
  private attempt: { readonly origin: string; readonly sentAt: number } = { origin: '', sentAt: 0 };
  /** The open circuit that has let the current attempt through. */
  private probed: Circuit | undefined;
  private refusal: HttpReport | undefined;

  constructor(
    private readonly call: HttpCall,
    private readonly clock: Clock,
    private readonly circuitOf: (origin: string) => Circuit,
  ) {}

  async send(request: Plan, next: Send): Promise<HttpReport> {
    const { call, circuitOf } = this;
    this.probed = undefined;
    const refusal = this.check(request.target);
    if (refusal) return refusal;

    // An interceptor may yet set the host, and a queue may take long, so it is checked again just before sending.
    const checkAgain = ({ target }: Outgoing) => {
      if (this.check(target)) throw this.refusal?.outcome.error;
      return undefined;
    };
    const report = await next(withCheck(request, checkAgain));
    // The response interceptors have seen that error, and may have mapped it.
    if (this.refusal) return { ...this.refusal, delivered: report.delivered };

    if (healthIn(report, call) !== 'failing') return report;
    this.lastFailure = report.outcome.error ?? report.outcome.result;
    return circuitOf(this.attempt.origin).isOpen ? { ...report, stopReason: 'circuit-open' } : report;
  }

  record(health: Health): void {
    this.circuitOf(this.attempt.origin).record(health, this.attempt.sentAt, this.clock.now());
  }

  /** The report on an attempt that is refused, or nothing if it may go. */
  private check(target: Target): HttpReport | undefined {
    const now = this.clock.now();
    const circuit = this.circuitOf(originOf(target));
    this.attempt = { origin: originOf(target), sentAt: now };
    if (circuit.isOpen && circuit !== this.probed && circuit.takeProbe(now)) this.probed = circuit;
    this.refusal = circuit.isOpen && circuit !== this.probed ? this.refuse(target) : undefined;
    return this.refusal;
  }

  private refuse(target: Target): HttpReport {
    const code = 'ERR_CIRCUIT_OPEN';
    const error = this.call.createError(code, 'The circuit is open, because the server keeps failing');
    addCause(error, this.lastFailure);
    const unsent = { isUnsent: true, wasNotApplied: true, target };
    return { ...unsent, outcome: { error }, verdict: 'transient', stopReason: 'circuit-open', code };
  }
}

/**
 * Makes calls fail at once, with the code `ERR_CIRCUIT_OPEN`, while their origin is down. It gives up calls that
 * retries might have saved, so that callers don't wait.
 * @example attachRetry(api, { use: [circuitBreaker()] });
 */
export function circuitBreaker(options?: CircuitBreakerOptions): AddOn {
  const settings = readOptions({ failures: 5, after: 2 * SECOND }, options, rules);
  const clock = new Clock();
  const circuits = new RecentMap<string, Circuit>();

  return addOn('circuitBreaker', (call) => {
    if (isExempt(call)) return [];
    const passage = new Passage(call, clock, (origin) => circuits.use(origin, () => new Circuit(settings)));
    return [
      { stage: STAGES.circuit, send: (plan, next) => passage.send(plan, next) },
      healthLayer(call, (health) => passage.record(health)),
    ];
  });
}
