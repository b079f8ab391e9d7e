import { addCause } from '../../core/errors.js';
import { callback, count, duration, readOptions } from '../../core/options.js';
import { valueOf } from '../../core/outcome.js';
import type { Target } from '../../core/report.js';
import { Clock, SECOND } from '../../core/time.js';
import type { HttpCall, HttpReport, Outgoing, Plan, Send } from '../../http/call.js';
import type { AddOn } from '../../http/public-types.js';
import { isExempt } from '../exempt.js';
import { healthIn, healthLayer, type Health } from '../health.js';
import { addOn, STAGES, withCheck } from '../layers.js';
import { notify } from '../notify.js';
import { originOf } from '../places.js';
import type { CircuitBreakerOptions } from '../public-types.js';
import { RecentMap } from '../recent.js';
import { Circuit, type Settings, type Ticket } from './circuit.js';

const rules = {
  failures: count,
  after: duration,
  onChange: callback,
};

/** The circuits of one breaker, as one call meets them. */
class GuardedCall {
  private readonly tickets = new Map<Circuit, Ticket>();
  private lastFailure: unknown;
  /** The circuit of the current attempt, once that has been let through to be sent. */
  private passed: Circuit | undefined;
  /** The open circuit that has chosen the current attempt as its probe. */
  private probed: Circuit | undefined;
  private refusal: HttpReport | undefined;

  constructor(
    private readonly call: HttpCall,
    private readonly circuitOf: (target: Target) => Circuit,
  ) {}

  async send(plan: Plan, next: Send): Promise<HttpReport> {
    this.passed = this.probed = undefined;
    const refusal = this.check(plan.target);
    if (refusal) return refusal;

    // An interceptor may yet set the host, and a queue may take long, so it is checked again just before sending.
    const report = await next(withCheck(plan, (outgoing) => this.letThrough(outgoing)));
    // The response interceptors have seen that error, and may have mapped it.
    if (this.refusal) return { ...this.refusal, delivered: report.delivered };

    if (healthIn(report, this.call) !== 'failing') return report;
    this.lastFailure = valueOf(report.outcome);
    return this.circuitOf(report.target).isOpen ? { ...report, stopReason: 'circuit-open' } : report;
  }

  record(health: Health): void {
    const circuit = this.passed;
    const ticket = circuit && this.tickets.get(circuit);
    if (!ticket) return;
    circuit.noteUse();
    if (health === 'up') circuit.close();
    if (health === 'failing') circuit.recordFailure(ticket);
  }

  private letThrough({ target }: Outgoing): undefined {
    const refusal = this.check(target);
    if (refusal) throw refusal.outcome.error;
    const circuit = this.circuitOf(target);
    if (!this.tickets.has(circuit)) this.tickets.set(circuit, circuit.issueTicket());
    this.passed = circuit;
  }

  /** The report on an attempt that is refused, or nothing if it may go. */
  private check(target: Target): HttpReport | undefined {
    const circuit = this.circuitOf(target);
    circuit.noteArrival();
    if (circuit.isOpen && circuit !== this.probed && circuit.takeProbe()) this.probed = circuit;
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
  const settings = readOptions<Settings & CircuitBreakerOptions>(
    { failures: 5, after: 2 * SECOND },
    options,
    rules,
  );
  const clock = new Clock();
  const circuits = new RecentMap<string, Circuit>();

  function circuitOf(target: Target): Circuit {
    const origin = originOf(target);
    const onChange = (open: boolean) => notify(settings.onChange, { origin, open });
    return circuits.use(origin, () => new Circuit(settings, clock, onChange));
  }

  return addOn('circuitBreaker', (call) => {
    if (isExempt(call)) return [];
    const guarded = new GuardedCall(call, circuitOf);
    return [
      { stage: STAGES.circuit, send: (plan, next) => guarded.send(plan, next) },
      healthLayer(call, (health) => guarded.record(health)),
    ];
  });
}
