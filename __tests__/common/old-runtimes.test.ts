// The compiler refuses the language's built-ins that are newer than ES2020. This is for what it can't see: the DOM's
// built-ins, the syntax of regular expressions, and names that a minifier changes.
import { readdirSync, readFileSync } from 'node:fs';
import { transformSync } from 'esbuild';

const SOURCE = `${__dirname}/../../src`;
const files = readdirSync(SOURCE, { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .map((file) => ({
    path: file.replaceAll('\\', '/'),
    // This leaves out types and comments.
    code: transformSync(readFileSync(`${SOURCE}/${file}`, 'utf8'), { loader: 'ts', minifyWhitespace: true })
      .code,
  }));

test.each([
  { name: 'a lookbehind, which Safari before 16.4 cannot parse', pattern: /\(\?<[=!]/, guardedIn: [] },
  {
    name: 'newer globals',
    pattern: /structuredClone|reportError|DOMException|new EventTarget/,
    guardedIn: [],
  },
  {
    name: 'newer methods',
    pattern: /throwIfAborted|randomUUID|getSetCookie|URL\.(canParse|parse)/,
    guardedIn: [],
  },
  { name: "AbortSignal's static methods", pattern: /AbortSignal\.\w+\(/, guardedIn: ['http/abort.ts'] },
  { name: 'weak references', pattern: /WeakRef|FinalizationRegistry/, guardedIn: ['http/abort.ts'] },
  { name: "a class's name", pattern: /constructor\??\.name|["']constructor["']\),["']name/, guardedIn: [] },
])('the source makes no unguarded use of $name', ({ pattern, guardedIn }) => {
  const users = files.filter(({ code }) => pattern.test(code)).map(({ path }) => path);
  expect(users).toEqual(guardedIn);
});
