import { addCause } from '../core/errors.js';
import { duration, isBetween, readOptions } from '../core/options.js';
import { RecentMap } from '../core/recent.js';
import { Clock, SECOND } from '../core/time.js';
import type { HttpCall, HttpReport, LayerAddOn, RequestView } from '../http/layer.js';
import type { AddOn } from '../http/types.js';
import type { HttpTarget } from '../http/url.js';
import { healthIn, sendAndRecord, type Health } from './health.js';
import type { CircuitBreakerOptions } from './types.js';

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

function refusal(call: HttpCall, target: HttpTarget, cause: unknown): HttpReport {
  const code = 'ERR_CIRCUIT_OPEN';
  const error = call.host.createError(code, 'The circuit is open, because the server keeps failing');
  addCause(error, cause);
  const unsent = { wasSent: false, safeToRepeat: true, target };
  return { ...unsent, outcome: { error }, verdict: 'transient', stopReason: 'circuit-open', code };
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

  const addOn: LayerAddOn = {
    name: 'circuitBreaker',
    stage: 'circuit',
    layer(next, call) {
      let lastFailure: unknown;

      return async (request) => {
        let { target } = request;
        let sentAt = clock.now();
        let probed: Circuit | undefined;
        let refused: HttpReport | undefined;
        /** It is asked again just before sending: an interceptor may set the host, and a queue may take long. */
        const check = (view: RequestView) => {
          ({ target } = view);
          sentAt = clock.now();
          const circuit = circuits.get(target.origin);
          if (!circuit?.isOpen || circuit === probed) return undefined;
          if (circuit.takeProbe(sentAt)) probed = circuit;
          else refused = refusal(call, target, lastFailure);
          return refused;
        };
        const checkAgain = (final: RequestView) => {
          if (check(final)) throw refused?.outcome.error;
          return undefined;
        };
        const record = (health: Health) => {
          circuits.use(target.origin, () => new Circuit(settings)).record(health, sentAt, clock.now());
        };

        const refusedAtOnce = check(request);
        if (refusedAtOnce) return refusedAtOnce;
        const report = await sendAndRecord(
          { ...request, checks: [...request.checks, checkAgain] },
          next,
          call,
          record,
        );
        if (refused) return { ...refused, delivered: report.delivered };
        if (healthIn(report, call) !== 'failing') return report;
        lastFailure = report.outcome.error ?? report.outcome.result;
        return circuits.get(target.origin)?.isOpen ? { ...report, stopReason: 'circuit-open' } : report;
      };
    },
  };
  return addOn;
}
