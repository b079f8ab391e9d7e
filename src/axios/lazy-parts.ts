// A config's `data` and `params` as properties that are copied only when they are first read.
import { setHidden } from '../core/values.js';
import type { Copy, Original } from './original.js';
import type { Config } from './types.js';

export const PARTS = ['data', 'params'] as const;
export type Part = (typeof PARTS)[number];

export type Originals = Readonly<Record<Part, Original>>;

/** What has been read from one config, or assigned to it. */
export type Copies = Map<Part, Copy>;

/** Where a lazy config keeps what its two properties need. */
export const SOURCE = Symbol();

interface LazyConfig {
  readonly [SOURCE]: { readonly originals: Originals; readonly copies: Copies };
}

const accessorFor = (part: Part) => ({
  // A `value` inherited from a polluted `Object.prototype` would make the descriptor invalid.
  __proto__: null,
  enumerable: true,
  configurable: true,
  get(this: LazyConfig) {
    const { originals, copies } = this[SOURCE];
    const copy = copies.get(part) ?? originals[part].copy();
    copies.set(part, copy);
    return copy.value;
  },
  set(this: LazyConfig, value: unknown) {
    this[SOURCE].copies.set(part, { value, instances: [], isExact: true });
  },
});

/** All configs share these. Ones made for each call would keep a large body alive for longer. */
const ACCESSORS = { data: accessorFor('data'), params: accessorFor('params') };

/** Gives a config the two properties. It returns the record of what is read from them, or assigned to them. */
export function makeLazy(config: Config, originals: Originals): Copies {
  const copies: Copies = new Map();
  setHidden(config, SOURCE, { originals, copies });
  for (const part of PARTS) Object.defineProperty(config, part, ACCESSORS[part]);
  return copies;
}

/** False if the property has been deleted, which no accessor hears of. */
export const isStillLazy = (config: Config, part: Part): boolean =>
  Reflect.getOwnPropertyDescriptor(config, part)?.get === ACCESSORS[part].get;
