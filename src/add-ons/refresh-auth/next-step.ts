// What a call does when its credentials have been refused, or have gone.
import { SECOND } from '../../core/time.js';
import { accountsDiffer, type Identity } from './identity.js';
import type { Moment, Refresh } from './refreshes.js';

/** After a refresh that succeeded. Without it, a 401 that no token can mend would cause a stream of refreshes. */
const COOL_DOWN = 5 * SECOND;
/** After two or more refreshes in a row that failed. */
const FAILURE_COOL_DOWN = SECOND;

/** An identity, and the moment at which we began to read it. */
export interface Reading extends Identity {
  readonly at: Moment;
}

/** Whose call it is. */
export interface Owner {
  /** The first account that the call was seen to have. */
  account: string | undefined;
  /** The last token that it was seen to have. */
  token: string | undefined;
}

export interface Situation {
  readonly owner: Readonly<Owner>;
  /** The credentials that the server refused, or that the call may not be sent with. */
  readonly refused: Reading;
  readonly current: Reading;
  /** The latest refresh that renews, or that made, the current credentials. */
  readonly refresh: Readonly<Refresh> | undefined;
  /** The call has started a refresh for this refusal already. */
  readonly hasRefreshed: boolean;
}

/** `share-failure` is a `stop` whose cause is the error of the refresh. */
export type Step = 'send' | 'wait' | 'refresh' | 'share-failure' | 'stop';

export const isSignedOut = (owner: Readonly<Owner>, current: Identity): boolean =>
  owner.account !== undefined && current.isSignedOut;

/** Whether a call may go with these credentials: they are its own, and it hasn't lost its token. */
export const maySend = (owner: Readonly<Owner>, current: Identity): boolean =>
  !accountsDiffer(owner.account, current.account) &&
  !isSignedOut(owner, current) &&
  (current.token !== undefined || owner.token === undefined);

const isCoolingDown = ({ wasAccepted, wasReplayRefused }: Readonly<Refresh>, age: number) =>
  age < COOL_DOWN && (!wasAccepted || wasReplayRefused);

export function nextStep({ owner, refused, current, refresh, hasRefreshed }: Situation): Step {
  if (accountsDiffer(owner.account, current.account)) return 'stop';
  if (refresh && !refresh.endedAt) return 'wait';
  // One that ended while we were reading may have left newer credentials. That wait is over at once.
  if (refresh?.endedAt && refresh.endedAt.order > current.at.order) return 'wait';

  const isRenewed = current.token !== refused.token || current.account !== refused.account;
  if (isRenewed && maySend(owner, current)) return 'send';

  if (refresh?.endedAt) {
    const { endedAt, failuresInARow } = refresh;
    const wasSentBefore = refused.at.order < endedAt.order;
    const wasSentSoonAfter = refused.at.time - endedAt.time < FAILURE_COOL_DOWN;
    if (failuresInARow > 0 && wasSentBefore) return 'share-failure';
    if (failuresInARow > 1 && wasSentSoonAfter) return 'share-failure';

    // It was ours if this call sees the token that it left. If not, it was for another user of the same server.
    const hasRenewedOurs = failuresInARow === 0 && refresh.newToken === current.token;
    if (hasRenewedOurs && wasSentBefore) return maySend(owner, current) ? 'send' : 'stop';
    if (hasRenewedOurs && isCoolingDown(refresh, current.at.time - endedAt.time)) return 'stop';
  }
  return hasRefreshed || isSignedOut(owner, current) ? 'stop' : 'refresh';
}
