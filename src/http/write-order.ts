// A retry must not undo a newer write. Say that autosave sends v1, which gets a 503, and then v2. Without us the server
// ends with v2, and a retry of v1 would put the old text back. So one client's ordered writes to one URL obey three rules:
//
// 1. A write that we haven't held back is sent at once, as it would be without us.
// 2. A write that we are holding back is superseded as soon as a newer one may have been applied.
// 3. Until then, held writes go one at a time, oldest first, and wait for the answer to any that is in flight.
import type { CancelScope } from '../core/cancel-scope.js';
import { after, SECOND } from '../core/time.js';
import { readHeader } from './headers.js';
import { isPage } from './page.js';
import { resolveUrl, withoutQuery } from './url.js';

/** How long a write waits with no news of the one that it is waiting for. Then the newer of the two wins. */
const MAX_SILENCE = 10 * SECOND;

/** An update is a PUT or a PATCH. Two POSTs have no order, since each makes something new, and nor have two DELETEs. */
const KINDS = ['update', 'post', 'delete'];

/** The key of a write whose interceptors have yet to settle its URL. */
const NO_URL = '';

/** The ordered writes of one client that are under way. */
export class WriteLog {
  /** By their key, which is their kind and their URL. Each list has the oldest first. */
  readonly byKey = new Map<string, Write[]>();
  /** Counts every change to every write, so it tells which of two things happened first. */
  changes = 0;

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
}

/** One call that is an ordered write. If it is superseded, its scope is cancelled. */
export class Write {
  /** Until we hold a write back, others treat it as in flight, even while its interceptors are running. */
  private state: 'held' | 'in-flight' | 'ended' = 'in-flight';
  /** The log's count of changes when it was made, and when it last changed. */
  private readonly madeAt: number;
  private changedAt: number;
  private key = NO_URL;
  /** The keys of the writes that it has an order with. */
  private rivalKeys: string[] = [];
  /** The keys of the newer writes that may have been applied. */
  private readonly newerApplied = new Set<string>();
  private wasSent = false;
  private isWaitingForTurn = false;
  /** It has been silent for so long that nobody waits for it any more. */
  private isSilent = false;
  /** Each of these wakes a write that is waiting for this one. */
  private readonly waiters: (() => void)[] = [];

  constructor(
    private readonly log: WriteLog,
    private readonly scope: CancelScope,
    private readonly query: string,
    private readonly isResent: boolean,
  ) {
    this.madeAt = this.changedAt = log.changes += 1;
    this.joinLog();
    scope.onClose(() => this.end());
  }

  /** Takes the first attempt as the interceptors left it. Its query is ignored, since one of them may add a timestamp to that. */
  setUrl(url: string, method: string, headers: unknown): void {
    if (this.key !== NO_URL) return;
    const kind = KINDS.find((each) => each === method.toLowerCase()) ?? 'update';
    const resource = ` ${resolveUrl(withoutQuery(url))}?${this.query}`;
    this.leaveLog();
    this.key = kind + resource;
    // The chunks of an upload all go to one URL, and none replaces another.
    if (readHeader(headers, 'content-range')) return;
    this.rivalKeys = KINDS.filter((other) => other !== kind || kind === 'update').map(
      (other) => other + resource,
    );
    this.joinLog();
    this.cancelIfSuperseded();
  }

  noteSent(): void {
    this.wasSent = true;
    this.announce('in-flight');
  }

  /** We are making it wait. If it has been sent, it may have been applied, unless the server has turned it away. */
  hold(answer?: { readonly wasTurnedAway: boolean | undefined }): void {
    if (this.state === 'in-flight' && !answer?.wasTurnedAway) this.supersedeOlder();
    this.announce('held');
    this.cancelIfSuperseded();
  }

  /** A promise for the moment when it may be sent, or nothing if that is now. It rejects if the write is superseded. */
  waitForTurn(): Promise<void> | undefined {
    const mustWait = this.state === 'held' && (this.scope.cancellation ?? this.findBlocker());
    return mustWait ? this.waitForBlockers() : undefined;
  }

  end(): void {
    // Even one that was turned away counts now, since the application may send it again by itself.
    this.supersedeOlder();
    this.announce('ended');
    this.leaveLog();
  }

  private async waitForBlockers(): Promise<void> {
    this.scope.throwIfCancelled();
    this.isWaitingForTurn = true;
    for (let blocker = this.findBlocker(); blocker; blocker = this.findBlocker()) {
      const since = this.log.changes;
      // One that is waiting for its own turn has a limit on that wait already.
      const stopTimer = after(blocker.isWaitingForTurn ? Infinity : MAX_SILENCE, () =>
        this.stopWaitingForSilent(since),
      );
      try {
        await this.scope.race(new Promise<void>((wake) => blocker.waiters.push(wake)));
      } finally {
        stopTimer();
      }
    }
    this.isWaitingForTurn = false;
    // Whoever is waiting for this write must start its timer now.
    this.announce('held');
  }

  /** The write that it must wait for. Of the older ones it gives the newest, so that each wakes only one other when it goes. */
  private findBlocker(): Write | undefined {
    let blocker: Write | undefined;
    for (const key of this.rivalKeys) {
      for (const rival of this.writesAt(key)) {
        const isOlder = rival.madeAt < this.madeAt;
        // A resend may be made by an interceptor of the original write, which is then waiting for it.
        const isInTheWay = isOlder ? !this.isResent : rival.state === 'in-flight';
        // The rest of the list is newer, and matters only if no older write is in the way.
        if (!isOlder && blocker) break;
        if (isInTheWay && !rival.isSilent) blocker = rival;
      }
    }
    return blocker;
  }

  /** The newer write wins. A silent one that is in flight may have been applied, so it supersedes those before it. */
  private stopWaitingForSilent(since: number): void {
    for (const rival of this.rivalKeys.flatMap((key) => this.writesAt(key))) {
      if (rival.changedAt > since || rival.isWaitingForTurn) continue;
      rival.isSilent = true;
      if (rival.state === 'in-flight') rival.supersedeOlder();
      rival.wakeWaiters();
    }
  }

  private supersedeOlder(): void {
    if (!this.wasSent) return;
    // A write whose URL isn't known yet may turn out to be a rival.
    for (const key of [NO_URL, ...this.rivalKeys]) {
      for (const write of this.writesAt(key)) {
        if (write.madeAt >= this.madeAt) break;
        // A resend is no new action of the user's, so it supersedes only another resend.
        if (this.isResent && !write.isResent) continue;
        write.newerApplied.add(this.key);
        write.cancelIfSuperseded();
      }
    }
  }

  private cancelIfSuperseded(): void {
    if (this.state !== 'held' || !this.rivalKeys.some((key) => this.newerApplied.has(key))) return;
    const message =
      'A newer write to the same URL has superseded this one. If both are needed, set ordered: false';
    this.scope.cancel({ reason: 'superseded', error: new Error(message) });
  }

  private announce(state: Write['state']): void {
    this.state = state;
    this.changedAt = this.log.changes += 1;
    this.isSilent = false;
    this.wakeWaiters();
  }

  private wakeWaiters(): void {
    for (const wake of this.waiters.splice(0)) wake();
  }

  private writesAt(key: string): Write[] {
    return this.log.byKey.get(key) ?? [];
  }

  private joinLog(): void {
    const writes = this.writesAt(this.key);
    let place = writes.length;
    while ((writes[place - 1]?.madeAt ?? 0) > this.madeAt) place -= 1;
    writes.splice(place, 0, this);
    this.log.byKey.set(this.key, writes);
  }

  private leaveLog(): void {
    const writes = this.writesAt(this.key);
    const place = writes.indexOf(this);
    if (place >= 0) writes.splice(place, 1);
    if (writes.length === 0) this.log.byKey.delete(this.key);
  }
}
