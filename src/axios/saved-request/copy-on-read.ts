// A config's `data` and `params`, as properties that are copied only when they are first read.
import { setHidden } from '../../core/values.js';
import type { Config } from '../types.js';
import { fingerprintOf, isSameFingerprint, type Fingerprint } from './fingerprint.js';
import { plainCopy, type Copy, type Snapshot } from './snapshot.js';

export const PARTS = ['data', 'params'] as const;
export type Part = (typeof PARTS)[number];

export type Snapshots = Record<Part, Snapshot>;

/** Where a lazy config keeps its `LazyParts`. It is behind a function, since Vue would give an object as a proxy. */
export const LAZY = Symbol();

interface LazyConfig {
  readonly [LAZY]: () => LazyParts;
}

const accessorFor = (part: Part) => ({
  // A `value` inherited from a polluted `Object.prototype` would make the descriptor invalid.
  __proto__: null,
  enumerable: true,
  configurable: true,
  get(this: LazyConfig) {
    return this[LAZY]().read(part);
  },
  set(this: LazyConfig, value: unknown) {
    this[LAZY]().copies.set(part, plainCopy(value));
  },
});

/** All configs share these. Ones made for each call would keep a large body alive for longer. */
const ACCESSORS = { data: accessorFor('data'), params: accessorFor('params') };

/** Gives one config the two properties. */
export class LazyParts {
  /** What has been read from them, or assigned to them. */
  readonly copies = new Map<Part, Copy>();
  /** What has been read from them, even if something else has been assigned since. */
  readonly reads = new Map<Part, Copy>();

  constructor(
    protected readonly config: Config,
    protected readonly snapshots: Snapshots,
  ) {
    setHidden(config, LAZY, () => this);
    for (const part of PARTS) Object.defineProperty(config, part, ACCESSORS[part]);
  }

  read(part: Part): unknown {
    const known = this.copies.get(part);
    if (known) return known.value;
    const copy = this.snapshots[part].copy();
    this.copies.set(part, copy);
    this.reads.set(part, copy);
    return copy.value;
  }
}

/** False if the property has been deleted, which no accessor hears of. */
export const isStillLazy = (config: Config, part: Part): boolean =>
  Reflect.getOwnPropertyDescriptor(config, part)?.get === ACCESSORS[part].get;

/**
 * The two properties of the config that hooks see. A hook may edit them, but one that only reads them must change nothing.
 *
 * The hook's copy shares its instances with the caller, who can edit those while an async hook is waiting. So a change to
 * an instance counts as the hook's only if it is made in a tick in which the hook reads the property.
 */
export class HookParts extends LazyParts {
  private readonly fingerprints = new Map<Part, Fingerprint>();
  private readonly editedOnRead = new Set<Part>();

  override read(part: Part): unknown {
    const value = super.read(part);
    if (this.copies.get(part)?.instances.length) {
      const fingerprint = fingerprintOf([value]);
      if (!this.fingerprints.has(part)) this.fingerprints.set(part, fingerprint);
      void Promise.resolve().then(
        () => !isSameFingerprint(fingerprintOf([value]), fingerprint) && this.editedOnRead.add(part),
      );
    }
    return value;
  }

  /** Whether the property should take the place of its snapshot. For a copy with no instances, that is harmless anyway. */
  mayBeEdited(part: Part): boolean {
    const copy = this.copies.get(part);
    const snapshot = this.snapshots[part];
    if (!isStillLazy(this.config, part)) return true;
    if (!copy?.isExact) return false;
    if (copy.instances.length === 0 || this.editedOnRead.has(part)) return true;
    const mayBeCallers = copy.instances === snapshot.instances && !snapshot.isUnchanged(copy.instances);
    return !mayBeCallers && !isSameFingerprint(fingerprintOf([copy.value]), this.fingerprints.get(part));
  }
}
