import type { AxiosInstance } from 'axios';
import type { Outcome } from '../core/attempt-result.js';
import { sendNothing, sendThroughInstance } from './resend.js';
import type { Config } from './types.js';

/**
 * Hands the attempts of one call to axios. When our request interceptor runs, axios is about to dispatch whatever
 * config it returns. The first attempt uses that dispatch if it can. Any other goes through `request()` again.
 */
export class Dispatcher {
  /** Gives axios the config for its own dispatch, while it is waiting for one. */
  private giveConfig: ((config: Config) => void) | undefined;
  private onOutcome: ((outcome: Outcome) => void) | undefined;

  constructor(readonly instance: AxiosInstance) {}

  /** Starts the call, and returns what our request interceptor should: the first attempt's config, or a promise of it. */
  begin(start: () => void, isSynchronous: boolean): Config | Promise<Config> {
    let ready: Config | undefined;
    // If the first attempt is ready before `start` returns, it arrives here.
    this.giveConfig = (config) => (ready = config);
    start();
    // A synchronous chain can't wait for one that isn't.
    if (isSynchronous) this.skipOwnDispatch();
    return ready ?? new Promise((resolve) => (this.giveConfig = resolve));
  }

  /** `mayHang` says that the adapter may ignore a cancellation. In axios's own chain, that would hold the call up. */
  send(config: Config, mayHang: boolean): Promise<Outcome> {
    if (mayHang) this.skipOwnDispatch();
    const giveConfig = this.giveConfig;
    if (!giveConfig) return sendThroughInstance(this.instance, config);
    this.giveConfig = undefined;
    giveConfig(config);
    return new Promise((resolve) => (this.onOutcome = resolve));
  }

  skipOwnDispatch(): void {
    this.giveConfig?.(sendNothing());
    this.giveConfig = undefined;
  }

  ownDispatchEnded(outcome: Outcome): void {
    this.onOutcome?.(outcome);
    // It would keep the outcome alive for as long as the call.
    this.onOutcome = undefined;
  }
}
