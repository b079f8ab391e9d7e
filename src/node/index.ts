// All that shared code may use of this folder. The browser build has `browser-stub.ts` in this file's place.
export { hasNetworkCode, isPermanentNodeError, neverConnected } from './errors.js';
export {
  nodeShowsNoRedirect,
  isDirectClientError,
  wasNotAppliedOnNode,
  type Exchange,
} from './not-applied.js';
export { canCloneNodeForm, cloneNodeForm, isNodeForm, streamsInNodeForm } from './form-data.js';
export { skipMemo } from './next-js.js';
export { watchHttp2, type Http2Watch } from './http2.js';
export { closeConnection, dropStaleConnections, endUnfinishedUpload, lastHopOnNode } from './request.js';
export { leaveBadConnection } from './bad-connection.js';
export { watchStreams } from './body-errors.js';
