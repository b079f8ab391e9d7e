import type { Target } from '../../core/report.js';
import { resourceOf, routeOf } from '../places.js';
import { RecentMap } from '../recent.js';

/** A path with this many strikes has a limit of its own, and pauses nobody else. */
const MOST_STRIKES = 3;

/** The two are the same for a path with no id in it. */
const namesOf = (target: Target) => [...new Set([resourceOf(target), routeOf(target)])];

/** For each path, and each route, how many rounds it has ended while others succeeded. Its own success clears that. */
export class Strikes {
  private readonly counts = new RecentMap<string, { count: number }>();

  hasOwnLimit(target: Target): boolean {
    return this.countFor(target) >= MOST_STRIKES;
  }

  /** Before its last strike a path is let go first, to show that it wasn't just always next after the last success. */
  isOnTrial(target: Target): boolean {
    return this.countFor(target) === MOST_STRIKES - 1;
  }

  noteRefusal(target: Target, haveOthersSucceeded: boolean): void {
    if (!haveOthersSucceeded && !this.isOnTrial(target)) return;
    for (const name of namesOf(target)) this.counts.use(name, () => ({ count: 0 })).count += 1;
  }

  clear(target: Target): void {
    if (this.counts.size > 0) for (const name of namesOf(target)) this.counts.delete(name);
  }

  private countFor(target: Target): number {
    return Math.max(...namesOf(target).map((name) => this.counts.get(name)?.count ?? 0));
  }
}
