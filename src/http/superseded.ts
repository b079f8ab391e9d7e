// A retry must not undo a newer write. Say that autosave sends v1, which gets a 503, and then v2. Without us the server
// ends with v2, and a retry of v1 would put the old text back. So the newer write supersedes the older, which isn't resent.
//
// That holds only in a page, which has one user. On a server, writes to one URL are mostly for different users.
import type { CancelScope } from '../core/cancel-scope.js';
import { readHeader } from './headers.js';
import { isRead } from './methods.js';
import { isPage } from './page.js';
import { resolveUrl } from './url.js';

/** The writes of one client to one URL. */
class Resource {
  /** The tick of the latest-made write of each kind that has been sent. */
  readonly latestTick = { post: -1, nonPost: -1 };
  /** The writes under way that a later one can supersede. */
  readonly ordered = new Set<PageWrite>();
  /**
   * The writes under way that have no order. Those that are made in one tick are a batch, such as one PUT for each row of
   * a table. Any that is sent while the batch is under way joins it, as the rest of a worker pool's do.
   */
  readonly batch = new Set<PageWrite>();

  add(write: PageWrite): void {
    const { ordered, batch } = this;
    for (const other of ordered) {
      if (other.tick !== write.tick) continue;
      ordered.delete(other);
      batch.add(other);
    }
    (batch.size > 0 ? batch : ordered).add(write);
  }
}

/** The writes of one client. It forgets them whenever none is under way, since none can then be superseded. */
export class WriteLog {
  private readonly resources = new Map<string, Resource>();
  private writesUnderWay = 0;
  private tick = 0;
  private isTickOpen = false;

  /** Notes a call in the tick in which it is made. It returns nothing for a read, or on a server. */
  begin(method: string, scope: CancelScope, isResent = false): PageWrite | undefined {
    if (isRead(method) || !isPage()) return undefined;
    this.writesUnderWay += 1;
    scope.onClose(() => {
      this.writesUnderWay -= 1;
      if (this.writesUnderWay === 0) this.resources.clear();
    });
    return new PageWrite(this, scope, this.currentTick(), isResent);
  }

  resourceAt(url: string): Resource {
    const resource = this.resources.get(url) ?? new Resource();
    this.resources.set(url, resource);
    return resource;
  }

  private currentTick(): number {
    if (!this.isTickOpen) {
      this.tick += 1;
      this.isTickOpen = true;
      void Promise.resolve().then(() => (this.isTickOpen = false));
    }
    return this.tick;
  }
}

/** An attempt that is about to be sent. */
export interface WriteAttempt {
  readonly method: string;
  /** With its query. */
  readonly url: string;
  readonly headers: unknown;
  readonly declaredIdempotent: boolean | undefined;
}

/** One call that writes, in a page. If it is superseded, its scope is cancelled. */
export class PageWrite {
  /** Set once it has been sent. */
  private resource: Resource | undefined;
  private method = '';
  private canBeSuperseded = false;
  private isWaiting = false;

  /** `isResent` says that the application is sending an old config again, which is no newer action of the user's. */
  constructor(
    private readonly log: WriteLog,
    private readonly scope: CancelScope,
    readonly tick: number,
    private readonly isResent: boolean,
  ) {}

  /** The call is going to be retried. From now until it is sent, a newer write ends it at once. */
  noteWaiting(): void {
    this.isWaiting = true;
    this.cancelIfSuperseded();
  }

  /** Notes an attempt. Only the first says what the write is, since a retry is the same request. */
  noteSent({ method, url, headers, declaredIdempotent }: WriteAttempt): void {
    this.isWaiting = false;
    if (this.resource) return;
    this.method = method.toUpperCase();
    const isPost = this.method === 'POST';
    if (!isPost && !['PUT', 'PATCH', 'DELETE'].includes(this.method)) return;
    // The parts of a chunked upload all go to one URL.
    this.canBeSuperseded = !isPost && declaredIdempotent !== true && !readHeader(headers, 'content-range');

    const resource = this.log.resourceAt(resolveUrl(url));
    const { latestTick, ordered, batch } = resource;
    this.resource = resource;
    resource.add(this);
    this.scope.onClose(() => ordered.delete(this) || batch.delete(this));
    if (this.isResent) return;
    const kind = isPost ? 'post' : 'nonPost';
    latestTick[kind] = Math.max(latestTick[kind], this.tick);
    for (const other of ordered) other.cancelIfSuperseded();
  }

  private cancelIfSuperseded(): void {
    const { resource, tick, method } = this;
    if (!this.isWaiting || !this.canBeSuperseded || !resource?.ordered.has(this)) return;
    const { post, nonPost } = resource.latestTick;
    // A POST may have made anew what a DELETE was to remove.
    if (nonPost > tick || (method === 'DELETE' && post > tick)) {
      const error = new Error('The request was not retried, because a newer write to its URL has been sent');
      this.scope.cancel({ reason: 'superseded', error });
    }
  }
}
