import type { AxiosInstance } from 'axios';
import type { Outcome } from '../core/outcome.js';
import type { Config } from './public-types.js';
import { sendNothing, sendThroughInstance } from './resend.js';

/**
 * Hands the attempts of one call to axios. When our request interceptor runs, axios is about to dispatch whatever
 * config it returns. The first attempt takes that turn if it can. Any other goes through `request()` again.
 */
export class Dispatcher {
  /** Gives axios the config for its own dispatch, while it is waiting for one. */
  #takeFirstTurn: ((config: Config) => void) | undefined;
  #onFirstOutcome: ((outcome: Outcome) => void) | undefined;

  constructor(readonly instance: AxiosInstance) {}

  /** Starts the call, and returns what our request interceptor should. */
  offerFirstTurn(start: () => void, isSynchronous: boolean): Config | Promise<Config> {
    let ready: Config | undefined;
    this.#takeFirstTurn = (config) => (ready = config);
    start();
    // A synchronous chain can't wait for an attempt that isn't ready at once.
    if (isSynchronous) this.giveUpFirstTurn();
    return ready ?? new Promise((resolve) => (this.#takeFirstTurn = resolve));
  }

  /** `mayHang` says that the adapter may ignore a cancellation. In axios's own chain, that would hold the call up. */
  send(config: Config, mayHang: boolean): Promise<Outcome> {
    if (mayHang) this.giveUpFirstTurn();
    const takeFirstTurn = this.#takeFirstTurn;
    if (!takeFirstTurn) return sendThroughInstance(this.instance, config);
    this.#takeFirstTurn = undefined;
    takeFirstTurn(config);
    return new Promise((resolve) => (this.#onFirstOutcome = resolve));
  }

  giveUpFirstTurn(): void {
    this.#takeFirstTurn?.(sendNothing());
    this.#takeFirstTurn = undefined;
  }

  firstTurnEnded(outcome: Outcome): void {
    this.#onFirstOutcome?.(outcome);
    // It would keep the outcome alive for as long as the call.
    this.#onFirstOutcome = undefined;
  }
}
