// `token()` and `account()` are asked as soon as a call is made, before any interceptor. One of them may itself make a request
// through the same client, and rely on an interceptor to give it `retry: { use: [] }`. We can't see that yet, so we would
// ask again for that request, which would make another, without end. So we learn which URLs an interceptor opts out.
import type { CallStart } from '../../http/call.js';
import type { RetryRecord } from '../../http/retry-record.js';
import { withoutQuery } from '../../http/url.js';
import { LruMap } from '../shared/lru.js';

export class OptOuts {
  /** The calls that still had the add-on after their interceptors. */
  private readonly keptAddOn = new WeakSet<RetryRecord>();
  /** For each URL, a call that was opted out, or that is too young to tell. */
  private readonly earlierCalls = new LruMap<string, RetryRecord>();

  noteKeptAddOn(record: RetryRecord): void {
    this.keptAddOn.add(record);
  }

  /** Notes a new call, and tells whether an earlier one to its URL was opted out. */
  isExpectedFor({ url, record, scope }: CallStart): boolean {
    const key = withoutQuery(url);
    scope.onClose(() => {
      if (!this.wasOptedOut(record)) this.earlierCalls.delete(key);
    });
    return this.wasOptedOut(this.earlierCalls.use(key, () => record));
  }

  private wasOptedOut(record: RetryRecord): boolean {
    return record.attempts > 0 && !this.keptAddOn.has(record);
  }
}
