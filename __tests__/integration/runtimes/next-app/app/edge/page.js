import { playAll } from '../../../scenarios.mjs';
import { show } from '../show.js';

export const runtime = 'edge';

export default async function Page({ searchParams }) {
  return show(await playAll((await searchParams).origin));
}
