// Nothing but `no-store` makes this page dynamic. During the build, Next.js's fetch says so by throwing.
import { wrapFetch } from 'axios-attach-retry';
import { show } from '../show.js';

const fetchWithRetries = wrapFetch({ onRetry: ({ message }) => console.log(`Retried: ${message}`) });

export default async function Page() {
  return show((await fetchWithRetries(process.env.FRESH_URL, { cache: 'no-store' })).status);
}
