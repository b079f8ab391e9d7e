// All that shared code may use of this folder. The browser build has `browser-stub.ts` in this file's place.
export { withNodeFacts } from './attempt.js';
export { leaveBadConnection } from './bad-connection.js';
export { closeWithCall, watchStreams } from './body-streams.js';
export { hasNetworkCode, isPermanentNodeError, isTruncation, neverConnected } from './errors.js';
export { canCloneNodeForm, cloneNodeForm, isNodeForm, streamsInNodeForm } from './form-data.js';
export { watchHttp2, type Http2Watch } from './http2.js';
export { skipMemo } from './next-js.js';
export { isDirectClientError } from './not-applied.js';
export { closeConnection } from './request.js';
