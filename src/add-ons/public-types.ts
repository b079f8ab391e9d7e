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

/** The options of `circuitBreaker`. */
export interface CircuitBreakerOptions {
  /**
   * How many calls in a row must fail before the circuit opens. Each counts once, however often it is retried.
   * @default 5
   */
  failures?: number | undefined;
  /**
   * How long ago the first of them must have been sent, in milliseconds.
   * @default 2000
   */
  after?: number | undefined;
  /**
   * Hears when a circuit opens or closes. What it throws is ignored.
   * @default none
   * @example onChange: ({ origin, open }) => gauge.set({ origin }, Number(open))
   */
  onChange?: ((change: { readonly origin: string; readonly open: boolean }) => unknown) | undefined;
}

/** The options of `resumeDownloads`. */
export interface ResumeDownloadsOptions {
  /**
   * How long the server may be silent while the reader is waiting, in milliseconds.
   * @default 30_000
   */
  stallTimeout?: number | undefined;
}

export type Attributes = Record<string, string | number>;

/** What `openTelemetry` needs of a span. */
export interface SpanLike {
  setAttributes(attributes: Attributes): unknown;
  setStatus(status: { code: number }): unknown;
  end(): void;
}

/** The options of `openTelemetry`. Give either or both. */
export interface OpenTelemetryOptions {
  /** From `trace.getTracer()`. It gets a span for each attempt. */
  tracer?:
    | {
        startActiveSpan(name: string, options: { kind: number }, run: (span: SpanLike) => unknown): unknown;
      }
    | undefined;
  /** From `metrics.getMeter()`. It gets the counters of retries and of calls given up. */
  meter?:
    | {
        createCounter(
          name: string,
          options: { description: string; unit: string },
        ): { add(value: number, attributes: Attributes): void };
      }
    | undefined;
}
