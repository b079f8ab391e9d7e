// Takes from a page the built-ins that Safari 13 lacks, before anything else is loaded.
const NEWER = [
  [globalThis, 'structuredClone', 'WeakRef', 'FinalizationRegistry', 'AggregateError', 'reportError'],
  [globalThis, 'BigInt', 'Iterator', 'TransformStream', 'WritableStream', 'BroadcastChannel'],
  [Object, 'hasOwn', 'groupBy'],
  [Promise, 'any', 'withResolvers', 'try'],
  [Array, 'fromAsync'],
  [Array.prototype, 'at', 'findLast', 'findLastIndex', 'toSorted', 'toReversed', 'toSpliced', 'with'],
  [String.prototype, 'at', 'replaceAll'],
  [AbortSignal, 'abort', 'any', 'timeout'],
  [AbortSignal.prototype, 'reason', 'throwIfAborted'],
  [Blob.prototype, 'arrayBuffer', 'bytes', 'text'],
  [Crypto.prototype, 'randomUUID'],
  [Headers.prototype, 'getSetCookie'],
  [ReadableStream.prototype, Symbol.asyncIterator, 'values'],
  [Request.prototype, 'body', 'bytes', 'duplex'],
  [Response, 'json'],
  [Response.prototype, 'bytes'],
  [URL, 'canParse', 'parse'],
  [URLSearchParams.prototype, 'size'],
];

for (const [owner, ...names] of NEWER) {
  for (const name of names) delete owner[name];
}

// There, an aborted fetch fails with an `AbortError`, whatever reason was given.
const { abort } = AbortController.prototype;
AbortController.prototype.abort = function () {
  abort.call(this);
};
