import { shapeOf } from '../../core/values.js';
import type { HttpCall, HttpReport } from '../../http/call.js';
import type { Stream } from '../../http/streams.js';
import { streamOf } from '../response-body.js';
import { isUnread } from '../stream-source.js';
import type { Meter } from './meter.js';
import type { Progress } from './progress.js';

/** What all the responses of one download share. */
export interface Download {
  /** The call that began it. */
  readonly call: HttpCall;
  /** The server of its first response. */
  readonly origin: string;
  readonly progress: Progress;
  readonly meter: Meter;
  readonly stallTimeout: number;
}

/** The body of a response, if the interceptors have delivered it untouched, alone or in a response. */
export function downloadIn(report: HttpReport): Stream | undefined {
  const stream = streamOf(report);
  const { delivered } = report;
  const isDelivered =
    !delivered || [delivered.result, shapeOf<'data'>(delivered.result).data].includes(stream);
  return stream && isDelivered && isUnread(stream) ? stream : undefined;
}

export const endedEarly = ({ call }: Download): Error =>
  call.createError('ERR_DOWNLOAD_CUT', 'The response ended before the download did');

export const CHANGED = 'ERR_DOWNLOAD_CHANGED';

export const hasChanged = ({ call }: Download): Error =>
  call.createError(CHANGED, 'The server sent bytes that are not the rest of this download');
