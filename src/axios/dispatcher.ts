import type { AxiosInstance } from 'axios';
import type { Outcome } from '../core/outcome.js';
import { sendNothing, sendThroughInstance } from './internals.js';
import type { Config } from './types.js';

/**
 * Hands the attempts of one call to axios. When our request interceptor runs, axios is about to dispatch whatever
 * config it returns. The first attempt takes that turn if it can. Any other goes through `request()` again.
 */
export class Dispatcher {
  /** Gives axios the config for its own dispatch, while it is waiting for one. */
  private takeFirstTurn: ((config: Config) => void) | undefined;
  private onFirstOutcome: ((outcome: Outcome) => void) | undefined;

  constructor(
    private readonly instance: AxiosInstance,
    private readonly isSynchronous: boolean,
  ) {}

  /** Starts the call, and returns what our request interceptor should. */
  offerFirstTurn(start: () => unknown): Config | Promise<Config> {
    if (!this.isSynchronous) {
      return new Promise((resolve) => {
        this.takeFirstTurn = resolve;
        start();
      });
    }
    // A synchronous chain can't wait for an attempt that isn't ready at once.
    let ready: Config | undefined;
    this.takeFirstTurn = (config) => (ready = config);
    start();
    this.takeFirstTurn = undefined;
    return ready ?? sendNothing();
  }

  /** `mayHang` says that the adapter may ignore a cancellation. In axios's own chain, that would hold the call up. */
  send(config: Config, { mayHang }: { mayHang: boolean }): Promise<Outcome> {
    const { takeFirstTurn } = this;
    if (!takeFirstTurn || mayHang) {
      this.giveUpFirstTurn();
      return sendThroughInstance(this.instance, config);
    }
    this.takeFirstTurn = undefined;
    takeFirstTurn(config);
    return new Promise((resolve) => (this.onFirstOutcome = resolve));
  }

  giveUpFirstTurn(): void {
    this.takeFirstTurn?.(sendNothing());
    this.takeFirstTurn = undefined;
  }

  firstTurnEnded(outcome: Outcome): void {
    this.onFirstOutcome?.(outcome);
    // It would keep the outcome alive for as long as the call.
    this.onFirstOutcome = undefined;
  }
}
