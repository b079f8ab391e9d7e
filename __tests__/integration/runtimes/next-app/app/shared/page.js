// Three components ask for one URL, through the recipe that the test copies from the manual.
import { createElement } from 'react';
import { getFresh } from '../recipe.js';

async function Status({ url }) {
  return (await getFresh(url)).status;
}

export default async function Page({ searchParams }) {
  const { url } = await searchParams;
  return [1, 2, 3].map((key) => createElement(Status, { key, url }));
}
