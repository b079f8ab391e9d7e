import { retry } from 'axios-attach-retry';
import { notFound, redirect } from 'next/navigation';

export default async function Page({ searchParams }) {
  const { kind, url } = await searchParams;
  await retry(async ({ signal }) => {
    await fetch(url, { signal });
    return kind === 'redirect' ? redirect('/elsewhere') : notFound();
  });
}
