// A progress bar. On a terminal it is redrawn in place; elsewhere it prints a line for each quarter.
const WIDTH = 30;
const { stdout } = process;

export function drawProgress({ before, received, total }) {
  const share = received / total;
  const bar = '#'.repeat(Math.floor(share * WIDTH)).padEnd(WIDTH, '.');
  const line = `            [${bar}] ${Math.floor(share * 100)}% of ${total / 1e6} MB`;
  const quarterOf = (bytes) => Math.floor((4 * bytes) / total);

  if (stdout.isTTY) stdout.write(`\r${line}${received === total ? '\n' : ''}`);
  else if (quarterOf(received) > quarterOf(before)) console.log(line);
}

/** Removes an unfinished bar, so that a line of text can take its place. */
export function eraseProgress() {
  if (!stdout.isTTY) return;
  stdout.cursorTo(0);
  stdout.clearLine(0);
}
