import { readOptions, timeLimit } from '../../core/options.js';
import { SECOND } from '../../core/time.js';
import { muteErrors, streamLike } from '../../http/body/streams.js';
import type { LayerAddOn } from '../../http/layer.js';
import type { AddOn } from '../../http/types.js';
import { absoluteOriginOf, pageOrigin } from '../../http/url.js';
import type { ResumeDownloadsOptions } from '../types.js';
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

  const addOn: LayerAddOn = {
    name: 'resumeDownloads',
    stage: 'download',
    layer: (next, call) => async (request) => {
      const report = await next(request);
      const { download, status, target, verdict, redirectedTo } = report;
      const isDownload =
        verdict === 'success' && (status === 200 || status === 206) && /^get$/i.test(target.method);
      if (!download || !isDownload) return report;

      const isCrossOrigin =
        pageOrigin() !== '' && pageOrigin() !== absoluteOriginOf(redirectedTo ?? target.url);
      const progress = progressOf({ status, header: download.header, redirectedTo }, isCrossOrigin);
      if (!progress) return report;
      // A cut before the first read is found by that read.
      muteErrors(download.body);
      const transfer = new Transfer(call, new Part(report, download, stallTimeout), progress, stallTimeout);
      return download.withBody(streamLike(download.body, transfer));
    },
  };
  return addOn;
}
