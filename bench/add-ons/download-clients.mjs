// Ways to open a download, plain and with resumeDownloads. Each takes a URL and promises a stream.
import { attachRetry, resumeDownloads, wrapFetch } from 'axios-attach-retry';
import { createApi } from './harness.mjs';

const withAxios = (api) => async (url) => (await api.get(url, { responseType: 'stream' })).data;
const withFetch = (send) => async (url) => (await send(url)).body;

const resumingApi = createApi({ adapter: 'http' });
attachRetry(resumingApi, { use: [resumeDownloads()] });

export const clients = {
  axios: { plain: withAxios(createApi({ adapter: 'http' })), ours: withAxios(resumingApi) },
  fetch: { plain: withFetch(fetch), ours: withFetch(wrapFetch(fetch, { use: [resumeDownloads()] })) },
};
