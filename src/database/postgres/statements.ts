/** The parts of SQL in which a word means nothing. One that is left open runs to the end, which keeps the time linear. */
const NOT_CODE = [
  /--.*/, // a line comment
  /\/\*/, // the start of a block comment
  /\be'(?:[^'\\]+|\\[^]|'')*'?/, // a string with backslash escapes
  /'[^']*'?/, // a string
  /"[^"]*"?/, // a quoted name
  /\B\$([a-z_]\w*|)\$[^]*?(?:\$\1\$|$)/, // a dollar-quoted string
];

const ENDING = /^(commit|end|abort|prepare\s+transaction|rollback(?!(\s+(work|transaction))?\s+to\b))\b/i;

/** Where a block comment ends, given where its text starts. PostgreSQL's block comments nest. */
function endOfComment(text: string, start: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = start;
  for (let depth = 1; depth > 0;) {
    const mark = marks.exec(text);
    if (!mark) return text.length;
    depth += mark[0] === '/*' ? 1 : -1;
  }
  return marks.lastIndex;
}

/** A query's text with a space in place of each comment, string and quoted name. */
function codeOf(text: string): string {
  const notCode = new RegExp(NOT_CODE.map(({ source }) => source).join('|'), 'gi');
  let code = '';
  let position = 0;
  for (let match = notCode.exec(text); match; match = notCode.exec(text)) {
    code += `${text.slice(position, match.index)} `;
    if (match[0] === '/*') notCode.lastIndex = endOfComment(text, notCode.lastIndex);
    position = notCode.lastIndex;
  }
  return code + text.slice(position);
}

/** Whether any statement in a query's text would end the transaction. `ROLLBACK TO` a savepoint doesn't. */
export function endsTransaction(text: string): boolean {
  let isInFunctionBody = false;
  for (const statement of codeOf(text).split(';')) {
    // The body of a function in standard SQL has semicolons in it, and closes with an END of its own.
    if (isInFunctionBody) isInFunctionBody = !/^\s*end\b/i.test(statement);
    else if (ENDING.test(statement.trimStart())) return true;
    else isInFunctionBody = /\bbegin\s+atomic\b/i.test(statement);
  }
  return false;
}
