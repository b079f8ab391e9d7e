import type { Outcome } from '../core/attempt-result.js';
import { emptyConfig } from './internals/send.js';
import type { Config } from './types.js';

/**
 * Add-ons, a budget, `body()` and `waitForOnline` act before the first attempt, so with them the loop starts in our request
 * interceptor. axios is then waiting to dispatch whatever config that returns. This hands it the loop's first attempt, and
 * hands the outcome back. Sending that attempt like a retry would make such calls take about 40% more CPU.
 */
export class HandOver {
  /** Gives axios its config, while it is still waiting for one. */
  private giveConfig: ((config: Config) => void) | undefined;
  private giveOutcome: ((outcome: Outcome) => void) | undefined;

  /** Starts the loop, and returns what our request interceptor should: the first attempt's config, or a promise of it. */
  begin(startLoop: () => void, isSynchronous: boolean): Config | Promise<Config> {
    let ready: Config | undefined;
    // If the first attempt is ready before `startLoop` returns, it arrives here.
    this.giveConfig = (config) => (ready = config);
    startLoop();
    // A synchronous chain can't wait for one that isn't.
    if (isSynchronous) this.decline();
    return ready ?? new Promise((resolve) => (this.giveConfig = resolve));
  }

  /** Has axios's own chain send a config. It returns nothing if axios is no longer waiting for one. */
  accept(config: Config): Promise<Outcome> | undefined {
    const { giveConfig } = this;
    if (!giveConfig) return undefined;
    this.giveConfig = undefined;
    giveConfig(config);
    return new Promise((resolve) => (this.giveOutcome = resolve));
  }

  /** Lets axios's own chain go on with nothing to send. */
  decline(): void {
    this.giveConfig?.(emptyConfig());
    this.giveConfig = undefined;
  }

  /** Takes the outcome of axios's own chain. */
  end(outcome: Outcome): void {
    this.giveOutcome?.(outcome);
    // It would keep the outcome alive for as long as the call.
    this.giveOutcome = undefined;
  }
}
