/** Runs a function while every object inherits a property, as after a prototype-pollution attack. */
export async function withPollution(name, value, run) {
  Object.prototype[name] = value;
  try {
    return await run();
  } finally {
    delete Object.prototype[name];
  }
}
