import { SECOND, type Clock } from '../../core/time.js';

const PROBE_INTERVAL = SECOND;
/** After this long with no attempt, what we knew of the server is stale. */
const IDLE_TIMEOUT = 5 * SECOND;

export interface Settings {
  readonly failures: number;
  readonly after: number;
}

/** What a circuit needs to remember of one call, so as to count it only once. */
export interface CallRecord {
  /** The circuit's `generation` when the call was first sent. */
  readonly generation: number;
  readonly sentAt: number;
  isCounted: boolean;
}

/** The circuit of one origin. It counts calls and not attempts, so that a few broken URLs can't open it by retrying. */
export class Circuit {
  isOpen = false;
  /** How often the failure count has been reset. A call from before the last reset isn't counted, however late it fails. */
  private generation = 0;
  private failedCalls = 0;
  private firstFailureSentAt = Infinity;
  private lastProbeAt = 0;
  private lastUsedAt = Infinity;

  constructor(
    private readonly settings: Settings,
    private readonly clock: Clock,
    private readonly onChange: (open: boolean) => void,
  ) {}

  /** Call it when an attempt is about to be sent or rejected. */
  closeIfIdle(): void {
    const isStale = this.clock.now() - this.lastUsedAt >= IDLE_TIMEOUT;
    this.noteUse();
    if (isStale) this.close();
  }

  noteUse(): void {
    this.lastUsedAt = this.clock.now();
  }

  /** An open circuit lets one attempt a second through, even if the one before it still hangs. */
  takeProbe(): boolean {
    if (this.clock.now() - this.lastProbeAt < PROBE_INTERVAL) return false;
    this.lastProbeAt = this.clock.now();
    return true;
  }

  newRecord(): CallRecord {
    return { generation: this.generation, sentAt: this.clock.now(), isCounted: false };
  }

  recordFailure(record: CallRecord): void {
    if (record.generation !== this.generation || this.isOpen) return;
    if (!record.isCounted) this.failedCalls += 1;
    record.isCounted = true;
    this.firstFailureSentAt = Math.min(this.firstFailureSentAt, record.sentAt);
    const { failures, after } = this.settings;
    if (this.failedCalls < failures || this.clock.now() - this.firstFailureSentAt < after) return;
    this.isOpen = true;
    this.lastProbeAt = this.clock.now();
    this.onChange(true);
  }

  close(): void {
    const wasOpen = this.isOpen;
    this.isOpen = false;
    this.generation += 1;
    this.failedCalls = 0;
    this.firstFailureSentAt = Infinity;
    if (wasOpen) this.onChange(false);
  }
}
