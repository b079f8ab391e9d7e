import { shapeOf } from '../core/values.js';

/** Where a fetch of ours, under axios, notes its response on the `Request`. */
export const FETCHED = Symbol();

// Only that fetch sets it.
export const fetchedFor = (request: unknown) =>
  shapeOf<typeof FETCHED>(request)[FETCHED] as Response | undefined;
