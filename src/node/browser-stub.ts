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
  nothing as dropStaleConnections,
  nothing as endUnfinishedUpload,
  nothing as hasNetworkCode,
  nothing as isDirectClientError,
  nothing as isNodeForm,
  nothing as isPermanentNodeError,
  nothing as lastHopOnNode,
  nothing as leaveBadConnection,
  nothing as neverConnected,
  nothing as nodeShowsNoRedirect,
  nothing as skipMemo,
  nothing as wasNotAppliedOnNode,
  nothing as watchHttp2,
  nothing as watchStreams,
};

/** The functions of `index.ts` that never answer `undefined` or `false`, so that `nothing` can't stand in for them. */
type NeedingOwnStub = {
  [
    Name in keyof typeof node as false extends ReturnType<(typeof node)[Name]>
      ? never
      : undefined extends ReturnType<(typeof node)[Name]>
        ? never
        : Name
  ]: (typeof node)[Name];
};

// If `index.ts` gains such a function, this doesn't compile until it has a stub.
export const { streamsInNodeForm }: NeedingOwnStub = { streamsInNodeForm: () => [] };
