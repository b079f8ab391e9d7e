import type { HttpCall } from '../http/call.js';
import { addOnsOf, type LayeredAddOn } from './layers.js';

/** An add-on that sends requests to origins which stand in for each other, and so may all see the same credentials. */
export interface MirroringAddOn extends LayeredAddOn {
  readonly mirrors: readonly string[];
}

/** The origins that stand in for any of these, on one call. */
export const mirrorsOf = (origins: readonly string[], call: HttpCall): string[] =>
  addOnsOf(call).flatMap(({ mirrors = [] }: Partial<MirroringAddOn>) =>
    mirrors.some((mirror) => origins.includes(mirror)) ? mirrors : [],
  );
