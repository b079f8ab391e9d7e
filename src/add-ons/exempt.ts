// A token refresh is outside every limit of ours, since the calls that fill those limits are waiting for it.
import { shapeOf } from '../core/values.js';

/** Registered, so that the ESM and the CJS build know each other's mark. */
const EXEMPT = Symbol.for('axios-attach-retry.exempt');

/** Marks a signal, and so any call that is given it. */
export const markExempt = (signal: AbortSignal): AbortSignal => Object.assign(signal, { [EXEMPT]: true });

export const isExempt = (call: object): boolean =>
  shapeOf<typeof EXEMPT>(shapeOf<'signal'>(call).signal)[EXEMPT] === true;
