// Takes the place of `index.ts` in the browser build. Each answer is the safe one: there is no evidence, and a
// `form-data` form is a stream like any other, which is sent once.
import type * as node from './index.js';

/** Callers take its `undefined` for "no" or "none". It is an empty function so that a bundler can drop the calls to it. */
function nothing(): void {
  // There is nothing to do outside Node.
}

export {
  nothing as canCloneNodeForm,
  nothing as cloneNodeForm,
  nothing as closeConnection,
  nothing as closeWithCall,
  nothing as hasNetworkCode,
  nothing as isDirectClientError,
  nothing as isNodeForm,
  nothing as isPermanentNodeError,
  nothing as isTruncation,
  nothing as leaveBadConnection,
  nothing as neverConnected,
  nothing as skipMemo,
  nothing as streamsInNodeForm,
  nothing as watchHttp2,
  nothing as watchStreams,
  nothing as withNodeFacts,
};

/** The functions of `index.ts` that never answer `undefined` or `false`, so that `nothing` can't stand in for them. */
type NeedingOwnStub = {
  [Name in keyof typeof node]: false extends ReturnType<(typeof node)[Name]>
    ? never
    : undefined extends ReturnType<(typeof node)[Name]>
      ? never
      : Name;
}[keyof typeof node];

/** This doesn't compile if there is such a function. */
export type Check<None extends never = NeedingOwnStub> = None;
