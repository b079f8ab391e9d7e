/** The parts of SQL in which a word means nothing. One that is left open runs to the end, which keeps the time linear. */
const NOT_CODE = new RegExp(
  [
    /--.*/, // a line comment
    /\/\*[^]*?(?:\*\/|$)/, // a block comment
    /\be'(?:[^'\\]+|\\[^]|'')*'?/, // a string with backslash escapes
    /'[^']*'?/, // a string
    /"[^"]*"?/, // a quoted name
    /\B\$([a-z_]\w*|)\$[^]*?(?:\$\1\$|$)/, // a dollar-quoted string
  ]
    .map(({ source }) => source)
    .join('|'),
  'gi',
);

const ENDING = /^(commit|end|abort|prepare\s+transaction|rollback(?!(\s+(work|transaction))?\s+to\b))\b/i;

/** Whether any statement in a query's text would end the transaction. `ROLLBACK TO` a savepoint doesn't. */
export function endsTransaction(text: string): boolean {
  let isInFunctionBody = false;
  for (const statement of text.replace(NOT_CODE, ' ').split(';')) {
    // The body of a function in standard SQL has semicolons in it, and closes with an END of its own.
    if (isInFunctionBody) isInFunctionBody = !/^\s*end\b/i.test(statement);
    else if (ENDING.test(statement.trimStart())) return true;
    else isInFunctionBody = /\bbegin\s+atomic\b/i.test(statement);
  }
  return false;
}
