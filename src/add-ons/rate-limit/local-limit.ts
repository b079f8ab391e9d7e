import type { HttpCall, HttpReport } from '../../http/call.js';
import { Gate } from './gate.js';
import type { Limit } from './layer.js';
import { pauseFor } from './pause.js';

/** A known limit on the attempts of one key, in this process. */
export class LocalLimit implements Limit {
  protected readonly gate: Gate;
  /** Attempts that have had their turn can bunch up again, behind a slow token or a slow store. This spaces them anew. */
  private readonly exit: Gate;
  private pausesInARow = 0;
  private refusedUntil = -Infinity;

  constructor(perSecond: number) {
    this.gate = new Gate(perSecond);
    this.exit = new Gate(perSecond);
  }

  enter(call: HttpCall): Promise<void> | undefined {
    return this.queue(call, call.lastReport?.repeatAtOnce ? 'front' : 'back');
  }

  leave(call: HttpCall): Promise<void> | undefined {
    return this.exit.enter(call, {
      place: call.lastReport?.repeatAtOnce ? 'front' : 'back',
      patience: Infinity,
    });
  }

  learn(report: HttpReport, call: HttpCall): number | undefined {
    if (!report.isRateLimited) {
      if (report.status !== undefined) this.pausesInARow = 0;
      return undefined;
    }
    // An attempt that was already under way when the pause began doesn't make the next one longer.
    const isNews = this.serverPauseLeft === 0;
    const wait = pauseFor(report, call, isNews ? this.pausesInARow : 0);
    if (wait === undefined) return undefined;
    if (isNews) this.pausesInARow += 1;
    if (isNews || report.serverWait) this.announcePause(wait);
    return this.serverPauseLeft;
  }

  /** What is left of a pause that the server caused. The gate may be paused for other reasons too. */
  protected get serverPauseLeft(): number {
    return Math.max(0, this.refusedUntil - this.gate.clock.now());
  }

  protected announcePause(wait: number): void {
    this.pause(wait);
  }

  protected pause(wait: number): void {
    this.refusedUntil = Math.max(this.refusedUntil, this.gate.clock.now() + wait);
    this.gate.pause(wait);
  }

  protected queue(call: HttpCall, place: 'front' | 'back'): Promise<void> | undefined {
    return this.gate.enter(call, { place, patience: Infinity });
  }
}
