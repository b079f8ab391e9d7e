// What a user's editor shows: the text on hovering, and the compiler's errors.
import { join } from 'node:path';
import ts from 'typescript';

const FILE = join(__dirname, 'program.ts');
const PREAMBLE = `
  import axios from 'axios';
  import { attachRetry, circuitBreaker, rateLimit, retry, wrapFetch, type RetryErrorCode } from '../../src/index.js';
  const api = axios.create();
`;

let program = '';
const read = (path) => (path === FILE ? program : ts.sys.readFile(path));
const service = ts.createLanguageService({
  ...ts.sys,
  useCaseSensitiveFileNames: () => true,
  getCompilationSettings: () => ({
    strict: true,
    module: ts.ModuleKind.NodeNext,
    target: ts.ScriptTarget.ES2022,
    types: [],
  }),
  getScriptFileNames: () => [FILE],
  getScriptVersion: (path) => (path === FILE ? program : ''),
  getScriptSnapshot: (path) => ts.ScriptSnapshot.fromString(read(path) ?? ''),
  getDefaultLibFileName: ts.getDefaultLibFilePath,
});

function errorsIn(code) {
  program = PREAMBLE + code;
  return service
    .getSemanticDiagnostics(FILE)
    .map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, ' '));
}

test.each([
  { code: 'attachRetry(api)', text: /^Makes an axios instance retry/ },
  { code: 'attachRetry(api, { shouldRetryResult: () => true })', text: /^Makes an axios instance retry/ },
  { code: 'wrapFetch()', text: /^Returns a drop-in `fetch`/ },
  { code: 'wrapFetch(fetch, { retries: 1 })', text: /^Returns a drop-in `fetch`/ },
])('hovering $code says what it does', ({ code, text }) => {
  expect(errorsIn(code)).toEqual([]);
  const { documentation } = service.getQuickInfoAtPosition(FILE, PREAMBLE.length);
  expect(ts.displayPartsToString(documentation)).toMatch(text);
});

test.each([
  'attachRetry(api, { retrys: 1 })',
  'api.get("/", { retry: { retrys: 1 } })',
  'wrapFetch({ retrys: 1 })',
  'wrapFetch(fetch, { retrys: 1 })',
  'retry(() => 1, { retrys: 1 })',
])('%s gives one error, which names the option', (code) => {
  expect(errorsIn(code)).toEqual([
    expect.stringMatching(/^Object literal may only specify known properties.* 'retrys'/),
  ]);
});

test.each([
  {
    code: 'attachRetry(api, { use: [circuitBreaker] })',
    error: /not assignable to type 'AddOn'|required in type 'AddOn'/,
  },
  { code: 'rateLimit({ limit: 5 })', error: /'per' is missing/ },
  { code: 'const code: RetryErrorCode = "ERR_SUPERCEDED"', error: /Did you mean '"ERR_SUPERSEDED"'/ },
])('$code does not compile', ({ code, error }) => {
  expect(errorsIn(code)).toEqual([expect.stringMatching(error)]);
});

test.each([
  'attachRetry(api, { shouldRetryResult: () => true, onRetry: ({ error }) => error.message })',
  'attachRetry(api, { retryAfter: ({ response }) => Number(response?.headers["x-wait"]) })',
  'wrapFetch((input, init) => fetch(input, init))(new URL("https://a.test"), { retry: 1 }).then(({ ok }) => ok)',
  'const drop: typeof fetch = wrapFetch({ log: (line) => line.length })',
  'rateLimit(); rateLimit({ key: () => 1 }); rateLimit({ limit: 5, per: 1000, burst: 2 })',
  'retry(() => 1, 3); retry(() => 1, 3, 1000); retry(() => 1, 3, undefined)',
])('%s compiles', (code) => {
  expect(errorsIn(code)).toEqual([]);
});
