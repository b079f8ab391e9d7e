import type { Call } from '../../core/call.js';
import { TIMER_SLACK } from '../shared/queue.js';
import type { Endpoint } from './endpoint.js';

/**
 * Chooses the endpoint for each attempt of one call. The call goes through the list in rounds: one at first, and one for
 * each retry. A round has the endpoints that aren't down, in order. It always has the first endpoint, last if that is
 * down, so that it gets every retry that it would get without failover.
 */
export class EndpointSelector {
  /** Where the latest attempt went. */
  current: Endpoint | undefined;
  /** A write may have been applied at `current`, so the call can go nowhere else. */
  isPinned = false;
  /** `current` didn't fail, so the next attempt goes there again, as for a poll or after a token refresh. */
  staysForNextAttempt = false;
  private readonly triedThisRound = new Set<Endpoint>();
  /** For an endpoint that has asked this call to wait, when that wait ends. */
  private readonly busyUntil = new Map<Endpoint, number>();

  constructor(
    private readonly endpoints: readonly Endpoint[],
    private readonly call: Call,
    /** Whether the call could go on to another endpoint, however its next attempt ends. */
    private readonly canFailOver: () => boolean,
  ) {}

  beginRound(): void {
    this.triedThisRound.clear();
  }

  /** Whether the latest attempt was the first of its round. */
  get isFirstOfRound(): boolean {
    return this.triedThisRound.size === 1;
  }

  /** The endpoint for the next attempt of this round, if there is one. */
  peek(): Endpoint | undefined {
    const { endpoints, current } = this;
    if (current && (this.isPinned || this.staysForNextAttempt)) return current;

    // A call that has failed elsewhere has nothing to lose by a probe.
    const isDue = (endpoint: Endpoint) =>
      endpoint.isForcedProbeDue || (endpoint.isProbeDue && (current !== undefined || this.canFailOver()));
    const isUnavailable = (endpoint: Endpoint) =>
      endpoint.isDown || endpoint.hasOpenCircuit || this.asksTooLongAWait(endpoint);
    const areAllUnavailable = endpoints.every(isUnavailable);
    const outlastsCall = (endpoint: Endpoint) => endpoint.coolDownLength > this.call.scope.remaining;
    const preferred = endpoints.filter(
      (endpoint) => (!endpoint.isDown || areAllUnavailable || isDue(endpoint)) && !outlastsCall(endpoint),
    );
    const round = [...new Set([...preferred, ...endpoints.slice(0, 1)])];
    return round.find(
      (endpoint) => !this.triedThisRound.has(endpoint) && this.timeUntilFree(endpoint) <= TIMER_SLACK,
    );
  }

  moveTo(endpoint: Endpoint): void {
    endpoint.markTried(() => !this.canFailOver());
    this.current = endpoint;
    this.staysForNextAttempt = false;
    this.triedThisRound.add(endpoint);
  }

  /** Notes the wait that the current endpoint has asked for. */
  noteRetryAfter(retryAfter = 0): void {
    if (this.current) this.busyUntil.set(this.current, this.call.scope.clock.now() + retryAfter);
  }

  /** Whether an endpoint has asked for a longer wait than the call can give. */
  asksTooLongAWait(endpoint: Endpoint): boolean {
    const { policy, scope } = this.call;
    return this.timeUntilFree(endpoint) > Math.min(policy.maxRetryAfter, scope.remaining);
  }

  /** The wait before the next round: what the first endpoint asks for, or if that is too long, the least that any does. */
  waitForRound(): number {
    const [first] = this.endpoints;
    if (first && !this.asksTooLongAWait(first)) return this.timeUntilFree(first);
    return Math.min(...this.endpoints.map((endpoint) => this.timeUntilFree(endpoint)));
  }

  private timeUntilFree(endpoint: Endpoint): number {
    return Math.max(0, (this.busyUntil.get(endpoint) ?? 0) - this.call.scope.clock.now());
  }
}
