// A retry must not undo a newer write. Say that autosave sends v1, which gets a 503, and then v2. Without us the server
// ends with v2, and a retry of v1 would put the old text back. So one client's ordered writes to one URL obey three rules:
//
// 1. A write that we haven't held back is sent at once, as it would be without us.
// 2. A write that we are holding back is superseded as soon as a newer one may have been applied.
// 3. Until then, held writes go one at a time, oldest first, and wait for the answer to any that is in flight.
import { hasFailed } from '../core/attempt-result.js';
import { settleWithin, type CancelScope } from '../core/cancel-scope.js';
import { SECOND } from '../core/time.js';
import { noop } from '../core/values.js';
import { readHeader } from './headers.js';
import { isPage } from './page.js';
import { resolveUrl, withoutQuery } from './url.js';

/** How long a write waits with no news of the one that it is waiting for. Then the newer of the two wins. */
const MAX_SILENCE = 10 * SECOND;

/** An update is a PUT or a PATCH. Two POSTs have no order, since each makes something new, and nor have two DELETEs. */
const KINDS = ['update', 'post', 'delete'];

/** The ordered writes of one client that are under way. */
export class WriteLog {
  /** By their kind and URL. */
  readonly byKey = new Map<string, Set<Write>>();
  /** Those whose interceptors have yet to settle their URL, the oldest first. */
  readonly withoutUrl = new Set<Write>();
  private events = 0;

  /**
   * Notes a call, if it is an ordered write. `url` gives its URL as the caller wrote it. `isResent` says that the
   * application is sending an old config again.
   */
  begin(
    method: string,
    ordered: boolean | undefined,
    scope: CancelScope,
    url: () => string,
    isResent = false,
  ): Write | undefined {
    if (!/^(put|patch|post|delete)$/i.test(method) || !(ordered ?? isPage())) return undefined;
    const query = /^[^?#]*\?([^#]*)/.exec(url())?.[1] ?? '';
    return new Write(this, scope, query.split('&').sort().join('&'), isResent);
  }

  /** A number that is higher than any before it. */
  nextNumber(): number {
    return (this.events += 1);
  }
}

/** One call that is an ordered write. If it is superseded, its scope is cancelled. */
export class Write {
  /** A write that we haven't held back counts as in flight from the start. */
  private state: 'held' | 'in-flight' | 'ended' = 'in-flight';
  private readonly number: number;
  /** Its key in the log, and the keys of the writes that it has an order with. They are set by `setUrl`. */
  private key = '';
  private rivalKeys: string[] = [];
  /** The keys under which a newer write may have been applied. Until `setUrl`, any of them may turn out to matter. */
  private readonly overtakenUnder = new Set<string>();
  private wasSent = false;
  private isWaitingForTurn = false;
  /** The number of its last change, or 0 if others have stopped waiting for the next. */
  private lastNews: number;
  private nextNews: Promise<void> | undefined;
  private tellWaiters = noop;

  constructor(
    private readonly log: WriteLog,
    private readonly scope: CancelScope,
    private readonly query: string,
    private readonly isResent: boolean,
  ) {
    this.number = this.lastNews = log.nextNumber();
    log.withoutUrl.add(this);
    scope.onClose(() => this.end());
  }

  /** Takes the first attempt as the interceptors left it. Its query is ignored, since one of them may add a timestamp to that. */
  setUrl(url: string, method: string, headers: unknown): void {
    const { byKey, withoutUrl } = this.log;
    // The chunks of an upload all go to one URL, and none replaces another.
    if (!withoutUrl.delete(this) || readHeader(headers, 'content-range')) return;
    const kind = KINDS.find((each) => each === method.toLowerCase()) ?? 'update';
    const resource = ` ${resolveUrl(withoutQuery(url))}?${this.query}`;
    this.key = kind + resource;
    this.rivalKeys = KINDS.filter((other) => other !== kind || kind === 'update').map(
      (other) => other + resource,
    );
    byKey.set(this.key, (byKey.get(this.key) ?? new Set<Write>()).add(this));
    this.cancelIfSuperseded();
  }

  noteSent(): void {
    this.wasSent = true;
    this.changeTo('in-flight');
  }

  /** We are making it wait. If it has been sent, it may have been applied, unless the server has turned it away. */
  hold(wasTurnedAway = false): void {
    if (this.state === 'in-flight' && !wasTurnedAway) this.overtakeOlder();
    this.changeTo('held');
    this.cancelIfSuperseded();
  }

  /** A promise for the moment when it may be sent, or nothing if that is now. */
  waitForTurn(): Promise<void> | undefined {
    return this.state === 'held' && this.findBlocker() ? this.waitForBlockers() : undefined;
  }

  end(): void {
    const { byKey, withoutUrl } = this.log;
    // Even one that was turned away counts now, since the application may send it again by itself.
    this.overtakeOlder();
    this.changeTo('ended');
    withoutUrl.delete(this);
    const writes = byKey.get(this.key);
    if (writes?.delete(this) && writes.size === 0) byKey.delete(this.key);
  }

  private async waitForBlockers(): Promise<void> {
    this.isWaitingForTurn = true;
    for (let blocker = this.findBlocker(); blocker; blocker = this.findBlocker()) {
      const since = this.log.nextNumber();
      const news = (blocker.nextNews ??= new Promise((resolve) => (blocker.tellWaiters = resolve)));
      // One that is waiting for its own turn has a limit on that wait already.
      const outcome = await settleWithin(
        this.scope,
        blocker.isWaitingForTurn ? Infinity : MAX_SILENCE,
        () => news,
      );
      if (hasFailed(outcome)) for (const rival of this.rivals()) rival.giveUpOnIfSilent(since);
    }
    this.isWaitingForTurn = false;
    this.changeTo('held');
  }

  /** Of several held writes it gives the next older one, so that each wakes only one other when it goes. */
  private findBlocker(): Write | undefined {
    let held: Write | undefined;
    let inFlight: Write | undefined;
    for (const rival of this.rivals()) {
      if (rival.lastNews === 0) continue;
      if (rival.state === 'in-flight') inFlight = rival;
      else if (this.isNewerThan(rival) && (!held || rival.isNewerThan(held))) held = rival;
    }
    return held ?? inFlight;
  }

  /** Newer writes stop waiting for it. If it is in flight it may have been applied, so older ones are superseded. */
  private giveUpOnIfSilent(since: number): void {
    if (this.lastNews > since || this.isWaitingForTurn) return;
    this.lastNews = 0;
    if (this.state === 'in-flight') this.overtakeOlder();
  }

  private overtakeOlder(): void {
    if (!this.wasSent) return;
    const older = this.rivals().filter((rival) => this.isNewerThan(rival));
    for (const write of this.log.withoutUrl) {
      if (!this.isNewerThan(write)) break;
      older.push(write);
    }
    for (const write of older) {
      write.overtakenUnder.add(this.key);
      write.cancelIfSuperseded();
    }
  }

  private cancelIfSuperseded(): void {
    if (this.state !== 'held' || !this.rivalKeys.some((key) => this.overtakenUnder.has(key))) return;
    const message =
      'A newer write to the same URL has superseded this one. If both are needed, set ordered: false';
    this.scope.cancel({ reason: 'superseded', error: new Error(message) });
  }

  /** The writes under way that it has an order with. */
  private rivals(): Write[] {
    return this.rivalKeys
      .flatMap((key) => [...(this.log.byKey.get(key) ?? [])])
      .filter((write) => write !== this);
  }

  /** A config that is sent again is no new action of the user's, so it counts as older than every write that is. */
  private isNewerThan(other: Write): boolean {
    return this.isResent === other.isResent ? this.number > other.number : other.isResent;
  }

  private changeTo(state: Write['state']): void {
    this.state = state;
    this.lastNews = this.log.nextNumber();
    this.nextNews = undefined;
    this.tellWaiters();
  }
}
