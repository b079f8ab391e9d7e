import axios, { type CancelToken } from 'axios';
import type { Cutoff } from '../core/cutoff.js';
import { sharedListener } from '../core/listen.js';
import type { Config } from './types.js';

/** Older typings leave these out. */
interface Subscribable {
  subscribe(listener: () => void): void;
  unsubscribe(listener: () => void): void;
}

const onCancel = sharedListener<Subscribable>(
  (token, listener) => {
    token.subscribe(listener);
  },
  (token, listener) => {
    token.unsubscribe(listener);
  },
);

/** Cuts the call if the token is cancelled. */
export function followToken(cutoff: Cutoff, token: CancelToken): void {
  const cancel = () => {
    cutoff.cut('aborted', token.reason);
  };
  if (token.reason) cancel();
  else cutoff.stops.push(onCancel(token, cancel));
}

/** axios's usual error for a call that was cancelled, or its timeout error for one that met the deadline. */
export function cutError(cutoff: Cutoff, config: Config): unknown {
  if (cutoff.reason === 'aborted')
    return config.cancelToken?.reason ?? Object.assign(new axios.CanceledError(), { config });
  return new axios.AxiosError(cutoff.error instanceof Error ? cutoff.error.message : '', 'ETIMEDOUT', config);
}
