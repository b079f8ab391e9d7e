import { badValue } from '../../core/options.js';
import { Clock } from '../../core/time.js';
import { askIdempotent, isSafeMethod } from '../../http/idempotency.js';
import type { HttpCall, HttpReport, HttpRequest, LayerAddOn, Send } from '../../http/layer.js';
import type { AddOn } from '../../http/types.js';
import { HttpTarget } from '../../http/url.js';
import { healthIn, sendAndRecord } from '../health.js';
import { Base } from './base.js';
import { Itinerary } from './itinerary.js';

const isRead = (method: string) => /^(GET|HEAD|OPTIONS|TRACE|QUERY)$/i.test(method);

/** Whether a request could be sent to another base, however this attempt ends. */
function canMoveOn(request: HttpRequest, { policy }: HttpCall): boolean {
  const { method } = request.target;
  const isSafe =
    askIdempotent(policy, () => request.forUser()) ?? (isRead(method) && isSafeMethod(policy, method));
  return isSafe && request.canResendBody();
}

/** Another host may not know the write's idempotency key, so only the user's word lets it move. */
const mayHaveWritten = ({ target, wasSent, wasNotApplied, declaredIdempotent }: HttpReport) =>
  !isRead(target.method) && wasSent && !wasNotApplied && declaredIdempotent !== true;

function failoverLayer(bases: readonly Base[], next: Send, call: HttpCall): Send {
  const itinerary = new Itinerary(bases);

  /** Sends an attempt to the next base, passing over any whose circuit is open. */
  async function sendToNextBase(request: HttpRequest, rest: string, refused: Set<Base>) {
    let report: HttpReport | undefined;
    for (;;) {
      const base = itinerary.advance(() => canMoveOn(request, call), refused);
      if (!base) return report;
      const target = new HttpTarget(request.target.method, base.url + rest);
      report = await sendAndRecord({ ...request, target, base: base.url }, next, call, (health) => {
        base.record(health);
      });
      if (report.stopReason === 'circuit-open') refused.add(base);
      if (report.wasSent || !refused.has(base)) return report;
    }
  }

  return async (request) => {
    const rests = bases.map((base) => base.restOf(request.target.url)).filter((rest) => rest !== undefined);
    // Of two bases that fit, the longer one leaves the shorter rest.
    const [rest] = rests.sort((one, other) => one.length - other.length);
    const refused = new Set<Base>();
    const report = rest === undefined ? undefined : await sendToNextBase(request, rest, refused);
    if (!report) return next(request);

    const hasFailed = healthIn(report, call) === 'failing';
    itinerary.isPinned ||= mayHaveWritten(report);
    itinerary.staysOnce = !hasFailed;
    if (!hasFailed || itinerary.isPinned || refused.size === bases.length) return report;
    // One base's open circuit doesn't end the call while there are others.
    const stopReason = report.stopReason === 'circuit-open' ? undefined : report.stopReason;
    return { ...report, stopReason, repeatAtOnce: itinerary.hasUntried };
  };
}

/**
 * Sends a call to another base URL when one fails, and remembers which are down. The list is in order of preference.
 * @example attachRetry(api, { use: [failover(['https://eu.example.com/v1', 'https://us.example.com/v1'])] });
 */
export function failover(baseURLs: readonly (string | URL)[]): AddOn {
  if (!Array.isArray(baseURLs) || baseURLs.length === 0)
    throw badValue('baseURLs', 'an array of URLs', baseURLs);
  const clock = new Clock();
  const bases = baseURLs.map((url) => new Base(url, clock));

  const addOn: LayerAddOn = {
    name: 'failover',
    stage: 'host',
    mirrors: bases.map(({ origin }) => origin),
    layer: (next, call) => failoverLayer(bases, next, call),
  };
  return addOn;
}
