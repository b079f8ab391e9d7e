import { playAll } from '../../../scenarios.mjs';
import { show } from '../show.js';

export default async function Page({ searchParams }) {
  return show(await playAll((await searchParams).origin));
}
