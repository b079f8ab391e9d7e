const pending = [];

/** Runs `undo` when the current test ends. */
export const afterTest = (undo) => void pending.push(undo);

export async function cleanUp() {
  while (pending.length) await pending.pop()();
}

/** Gives a global another value for the current test. */
export function stubGlobal(name, value) {
  const own = Object.getOwnPropertyDescriptor(globalThis, name);
  Object.defineProperty(globalThis, name, { value, configurable: true, writable: true });
  afterTest(() => (own ? Object.defineProperty(globalThis, name, own) : delete globalThis[name]));
}
