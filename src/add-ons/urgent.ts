import { shapeOf } from '../core/values.js';

/** Registered, so that the ESM and the CJS build know each other's mark. */
const URGENT = Symbol.for('axios-attach-retry.urgent');

/** Marks the signal of a token refresh. Other calls wait for any request that is given it. */
export const markUrgent = (signal: AbortSignal): AbortSignal => Object.assign(signal, { [URGENT]: true });

export const isUrgent = (call: object): boolean =>
  shapeOf<typeof URGENT>(shapeOf<'signal'>(call).signal)[URGENT] === true;
