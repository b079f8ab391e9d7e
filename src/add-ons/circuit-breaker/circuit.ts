import { SECOND, type Clock } from '../../core/time.js';

const PROBE_INTERVAL = SECOND;
/** After this long with no attempt, what we knew of the server is stale. */
const QUIET_SPELL = 5 * SECOND;

export interface Settings {
  readonly failures: number;
  readonly after: number;
}

/** One call's dealings with one circuit. */
export interface Ticket {
  /** The circuit's count of fresh starts when the call was first sent. */
  readonly start: number;
  readonly sentAt: number;
  isCounted: boolean;
}

/** The circuit of one origin. It counts calls and not attempts, so that a few broken URLs can't open it by retrying. */
export class Circuit {
  isOpen = false;
  /** How often the count has gone back to zero. A call from before the last time is old news, however late it fails. */
  private starts = 0;
  private failedCalls = 0;
  private firstFailureSentAt = Infinity;
  private lastProbeAt = 0;
  private lastUsedAt = Infinity;

  constructor(
    private readonly settings: Settings,
    private readonly clock: Clock,
    private readonly onChange: (open: boolean) => void,
  ) {}

  /** Notes that an attempt is about to be sent or refused. */
  noteArrival(): void {
    const isStale = this.clock.now() - this.lastUsedAt >= QUIET_SPELL;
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

  issueTicket(): Ticket {
    return { start: this.starts, sentAt: this.clock.now(), isCounted: false };
  }

  recordFailure(ticket: Ticket): void {
    if (ticket.start !== this.starts || this.isOpen) return;
    if (!ticket.isCounted) this.failedCalls += 1;
    ticket.isCounted = true;
    this.firstFailureSentAt = Math.min(this.firstFailureSentAt, ticket.sentAt);
    const { failures, after } = this.settings;
    if (this.failedCalls < failures || this.clock.now() - this.firstFailureSentAt < after) return;
    this.isOpen = true;
    this.lastProbeAt = this.clock.now();
    this.onChange(true);
  }

  close(): void {
    const wasOpen = this.isOpen;
    this.isOpen = false;
    this.starts += 1;
    this.failedCalls = 0;
    this.firstFailureSentAt = Infinity;
    if (wasOpen) this.onChange(false);
  }
}
