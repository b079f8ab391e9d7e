// Takes the place of `index.ts` in the browser build. Each answer is the safe one: there is no evidence, and a
// `form-data` form is a stream like any other, which is sent once.
import type * as node from './index.js';

const no = () => false;

export const hasNetworkCode: typeof node.hasNetworkCode = no;
export const isPermanentNodeError: typeof node.isPermanentNodeError = no;
export const neverConnected: typeof node.neverConnected = no;

export const nodeShowsNoRedirect: typeof node.nodeShowsNoRedirect = no;
export const isDirectClientError: typeof node.isDirectClientError = no;
export const wasNotAppliedOnNode: typeof node.wasNotAppliedOnNode = no;

export const canCloneNodeForm: typeof node.canCloneNodeForm = no;
export const cloneNodeForm: typeof node.cloneNodeForm = () => undefined;
export const isNodeForm: typeof node.isNodeForm = no;
export const streamsInNodeForm: typeof node.streamsInNodeForm = () => [];

export const skipMemo: typeof node.skipMemo = () => undefined;

export const watchHttp2: typeof node.watchHttp2 = () => undefined;

export function closeConnection(): void {
  // There is none. A bundler drops the calls to an empty function.
}
export { closeConnection as dropStaleConnections, closeConnection as endUnfinishedUpload };
