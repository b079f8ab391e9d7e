import type { CancelScope } from '../../core/cancel-scope.js';
import type { Dispose } from '../../core/time.js';

/** Timers can be this many milliseconds late. A queue that keeps to a rate may make up for that much lost time. */
export const TIMER_SLACK = 10;

class Link<Member> {
  previous: Link<Member> = this;
  next: Link<Member> = this;

  constructor(readonly member?: Member) {}
}

/** Waiting calls, in order. It is a circular linked list, so that any of them can leave in constant time. */
export class Queue<Member> {
  /** The link between the last member and the first. */
  private readonly end = new Link<Member>();

  get first(): Member | undefined {
    return this.end.next.member;
  }

  /** Adds a member, which stays until the returned function is called. */
  join(member: Member, place: 'front' | 'back'): Dispose {
    const link = new Link(member);
    link.next = place === 'front' ? this.end.next : this.end;
    link.previous = link.next.previous;
    link.previous.next = link;
    link.next.previous = link;
    return () => {
      link.previous.next = link.next;
      link.next.previous = link.previous;
      link.previous = link;
      link.next = link;
    };
  }
}

/**
 * Waits until `start` calls back, which it must not do at once. What it returns is called the moment that the wait
 * ends, or the scope is cancelled, so that a queue never has a member which has left.
 */
export function waitFor<Value = void>(
  scope: CancelScope,
  start: (done: (value: Value) => void) => Dispose,
): Promise<Value> {
  return new Promise((resolve, reject) => {
    const stopWork = start((value) => {
      stopListening();
      stopWork();
      resolve(value);
    });
    const stopListening = scope.onCancel(({ error }) => {
      stopWork();
      // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a signal's reason can be any value
      reject(error);
    });
  });
}
