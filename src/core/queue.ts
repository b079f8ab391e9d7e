import type { Stop } from './time.js';

class Link {
  previous: Link = this;
  next: Link = this;

  constructor(readonly wake?: () => void) {}
}

/** Waiting calls, in order. It is a linked ring, so that any of them can leave in constant time. */
export class Queue {
  readonly #end = new Link();

  get isEmpty(): boolean {
    return this.#end.next === this.#end;
  }

  /** Adds a call, which must leave by the returned function when it is woken or gives up. */
  join(wake: () => void, atFront?: boolean): Stop {
    const link = new Link(wake);
    link.next = atFront ? this.#end.next : this.#end;
    link.previous = link.next.previous;
    link.previous.next = link.next.previous = link;
    return () => {
      link.previous.next = link.next;
      link.next.previous = link.previous;
      link.previous = link.next = link;
    };
  }

  wakeFirst(): void {
    this.#end.next.wake?.();
  }
}
