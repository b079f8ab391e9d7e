import { shapeOf } from '../../core/values.js';
import type { HttpReport } from '../../http/call.js';
import type { Stream } from '../../http/streams.js';
import { streamOf } from '../response-body.js';
import { isUnread } from '../stream-source.js';
import { rawHeaderOf, redirectOf } from '../transport.js';
import type { Head } from './progress.js';

/** The body of a response, if the interceptors have delivered it untouched, alone or in a response. */
export function downloadIn(report: HttpReport): Stream | undefined {
  const stream = streamOf(report);
  const { delivered } = report;
  const isDelivered =
    !delivered || [delivered.result, shapeOf<'data'>(delivered.result).data].includes(stream);
  return stream && isDelivered && isUnread(stream) ? stream : undefined;
}

export const headOf = (report: HttpReport): Head => ({
  status: report.status,
  header: (name) => rawHeaderOf(report, name),
  redirectedTo: redirectOf(report),
});
