// All that shared code may use of this folder. The browser build has `absent.ts` in this file's place.
export { isNodeNetworkError, isPermanentNodeError, neverConnected } from './errors.js';
export { wasDirect, wasFetchRefused, wasNotAppliedOnNode, type Exchange } from './evidence.js';
export { canCopyNodeForm, copyNodeForm, isNodeForm, streamsInNodeForm } from './form-data.js';
export { fetchSettings, skipMemo } from './fetch-settings.js';
export { guardHttp2 } from './http2.js';
export { closeConnection, dropStaleConnections, endUnfinishedUpload } from './request.js';
