import { readOptions, timeLimit } from '../../core/options.js';
import { SECOND } from '../../core/time.js';
import { shapeOf } from '../../core/values.js';
import type { HttpCall, HttpReport, Outgoing, Plan, Send } from '../../http/call.js';
import type { AddOn } from '../../http/public-types.js';
import { muteErrors } from '../../http/streams.js';
import { addOn, STAGES, withCheck } from '../layers.js';
import { absoluteOriginOf, originOf, pageOrigin } from '../places.js';
import type { ResumeDownloadsOptions } from '../public-types.js';
import { withStream } from '../response-body.js';
import { streamLike } from '../stream-source.js';
import { downloadIn } from './download.js';
import { headOf } from './head.js';
import { Meter } from './meter.js';
import { Part } from './part.js';
import { progressOf } from './progress.js';
import { Transfer } from './transfer.js';

/**
 * Makes a streamed GET go on in the same stream when its connection is cut or falls silent. The reader gets the
 * bytes of one version of the resource, or an error.
 * @example
 * attachRetry(api, { use: [resumeDownloads()] });
 * const { data } = await api.get('/backup.tar', { responseType: 'stream' });
 */
export function resumeDownloads(options?: ResumeDownloadsOptions): AddOn {
  const { stallTimeout } = readOptions({ stallTimeout: 30 * SECOND }, options, { stallTimeout: timeLimit });

  async function send(call: HttpCall, plan: Plan, next: Send): Promise<HttpReport> {
    const meter = new Meter();
    const tap = meter.tap();
    // The events of a body that axios reads by itself come before we see the response.
    const tapStream = (outgoing: Outgoing) =>
      shapeOf<'responseType'>(outgoing.request).responseType === 'stream' ? tap.check(outgoing) : undefined;
    const report = await next(withCheck(plan, tapStream));
    const { status, target, verdict } = report;
    if (verdict !== 'transient') tap.open(0);
    const isDownload =
      verdict === 'success' && (status === 200 || status === 206) && /^get$/i.test(target.method);
    const body = isDownload ? downloadIn(report) : undefined;
    if (!body) return report;

    const head = headOf(report);
    const isCrossOrigin =
      pageOrigin() !== '' && pageOrigin() !== absoluteOriginOf(head.redirectedTo ?? target.url);
    const progress = progressOf(head, isCrossOrigin);
    if (!progress) return report;
    // A cut before the first read is found by that read.
    muteErrors(body);
    const download = { call, origin: originOf(target), progress, meter, stallTimeout };
    const transfer = new Transfer(download, new Part(download, report, body, progress.length ?? Infinity));
    return withStream(report, call, streamLike(body, transfer));
  }

  return addOn('resumeDownloads', (call) => [
    { stage: STAGES.download, send: (plan, next) => send(call, plan, next) },
  ]);
}
