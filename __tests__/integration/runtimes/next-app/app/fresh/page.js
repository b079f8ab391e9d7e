// Nothing but the recipe's `no-store` makes this page dynamic. During the build, Next.js's fetch says so by throwing.
// The test copies the recipe from the manual.
import { getFresh } from '../recipe.js';
import { show } from '../show.js';

export default async function Page() {
  return show((await getFresh(process.env.FRESH_URL)).status);
}
