import v8 from 'node:v8';
import vm from 'node:vm';
import { flush } from './clock';

v8.setFlagsFromString('--expose-gc');
const gc = vm.runInNewContext('gc');

/** Collects garbage, and lets the finalizers run. */
export async function collectGarbage() {
  for (let pass = 0; pass < 3; pass += 1) {
    await flush();
    gc();
  }
  await flush();
}
