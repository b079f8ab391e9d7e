// axios's `onDownloadProgress` counts each response from 0. This makes it count the download.
import type { AxiosProgressEvent } from 'axios';
import { asRecord, isFunction } from '../../core/values.js';
import type { OutgoingRequest } from '../../http/call.js';

type Listener = (event: AxiosProgressEvent) => unknown;

/** Listens to the progress events of one attempt. They are held back until we know that its response is part of the download. */
export interface ProgressListener {
  /** A check for the attempt's pending request. */
  readonly check: (outgoing: OutgoingRequest) => undefined;
  /** `start` is the place in the download of the response's first byte. */
  readonly open: (start: number) => void;
}

/** Passes the events of all a download's responses on to the user, as those of one. */
export class DownloadEvents {
  private loaded = 0;
  /** As the first response gave it. */
  private whole: Pick<AxiosProgressEvent, 'total'> | undefined;

  createListener(): ProgressListener {
    let start: number | undefined;
    let passOnLatest: (() => void) | undefined;
    return {
      check: ({ request, overrides }) => {
        const listener = asRecord<'onDownloadProgress'>(request).onDownloadProgress;
        if (!isFunction(listener)) return;
        overrides.onDownloadProgress = (event: AxiosProgressEvent) => {
          passOnLatest = () => start !== undefined && this.passOn(event, start, listener);
          passOnLatest();
        };
      },
      open(place) {
        start = place;
        passOnLatest?.();
      },
    };
  }

  private passOn(event: AxiosProgressEvent, start: number, listener: Listener): void {
    // An interruption may come before the first response has had any event. Then the next one's end is the download's.
    this.whole ??= { total: event.total === undefined ? undefined : start + event.total };
    const { total } = this.whole;
    const loaded = Math.min(start + event.loaded, total ?? Infinity);
    const bytes = loaded - this.loaded;
    if (bytes <= 0) return;
    this.loaded = loaded;
    const progress = total ? loaded / total : undefined;
    const estimated = total && event.rate ? (total - loaded) / event.rate : undefined;
    listener({
      ...event,
      loaded,
      total,
      bytes,
      progress,
      estimated,
      lengthComputable: total !== undefined,
    });
  }
}
