/** The options of `createBudget`. */
export interface BudgetOptions {
  /**
   * The tokens that each origin starts with, and the most that it can hold. A retry costs one.
   * @default 100
   */
  capacity?: number | undefined;
  /**
   * The tokens that a first attempt adds: about the share of calls that get a retry during an outage.
   * @default 0.1
   */
  ratio?: number | undefined;
  /**
   * How long a retry queues before its call gives up, in milliseconds. A call whose own retries would have
   * lasted longer queues for that long.
   * @default 5000
   */
  maxWait?: number | undefined;
}

/** A retry budget, to pass as the `budget` option. Everything that is given the same one shares its tokens. */
export interface Budget {
  /** The settings in force. */
  readonly settings: Readonly<Record<keyof BudgetOptions, number>>;
}
