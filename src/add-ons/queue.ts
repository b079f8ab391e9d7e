import type { Stop } from '../core/time.js';

/** Timers can be this many milliseconds late, so a queue may catch up on that much of its pace at once. */
export const TIMER_SLACK = 10;

class Link<Member> {
  previous: Link<Member> = this;
  next: Link<Member> = this;

  constructor(readonly member?: Member) {}
}

/** Waiting calls, in order. It is a linked ring, so that any of them can leave in constant time. */
export class Queue<Member> {
  /** The link between the last member and the first. */
  private readonly end = new Link<Member>();

  get first(): Member | undefined {
    return this.end.next.member;
  }

  /** Adds a member, which stays until the returned function is called. */
  join(member: Member, place: 'front' | 'back'): Stop {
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

  toArray(): Member[] {
    const members = [];
    for (let link = this.end.next; link.member !== undefined; link = link.next) members.push(link.member);
    return members;
  }
}
