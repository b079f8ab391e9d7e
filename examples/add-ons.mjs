// Three add-ons at work against the flaky server. Each function tells whether its call ended as it should.
import { failover, refreshAuth, resumeDownloads } from 'axios-attach-retry';
import { catalogue } from './catalogue.mjs';
import { drawProgress } from './progress-bar.mjs';
import { createClient, log, show } from './timeline.mjs';

export async function showTokenRefresh({ url }) {
  let token = 'expired';
  let refreshes = 0;
  async function refresh({ signal }) {
    log('the token got a 401, so a new one is fetched');
    refreshes += 1;
    token = (await api.post('/token', {}, { signal })).data;
  }
  const use = [refreshAuth({ token: () => token, refresh })];
  const api = createClient({ baseURL: url, proxy: false }, { use });

  const response = await show('An expired token, with refreshAuth', () => api.get('/account'));
  return response?.status === 200 && refreshes === 1;
}

export async function showFailover({ url }) {
  const [eu, us] = [`${url}/eu`, `${url}/us`];
  const api = createClient({ baseURL: eu, proxy: false }, { use: [failover([eu, us])] });

  const response = await show('The eu region is down, with failover', () => api.get('/prices'));
  if (response) log(`answered by: ${response.data}`);
  return response?.data === 'us';
}

export async function showResumedDownload({ url }) {
  const api = createClient({ baseURL: url, proxy: false }, { use: [resumeDownloads()] });

  const response = await show('A download that is interrupted twice, with resumeDownloads', () =>
    api.get('/catalogue', { responseType: 'stream' }),
  );
  if (!response) return false;
  try {
    const isIntact = catalogue.equals(await readWithProgress(response));
    log(isIntact ? 'every byte matches the file on the server' : 'the file is damaged');
    return isIntact;
  } catch (error) {
    log(`the download failed: ${error.message}`);
    return false;
  }
}

/** An ordinary loop over one stream: the reader never sees the interruptions. */
async function readWithProgress({ data, headers }) {
  const total = Number(headers['content-length']);
  const chunks = [];
  let received = 0;
  for await (const chunk of data) {
    chunks.push(chunk);
    drawProgress({ before: received, received: received + chunk.length, total });
    received += chunk.length;
  }
  return Buffer.concat(chunks);
}
