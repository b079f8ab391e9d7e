// A page's script, for a bundler. Its adapter does no I/O, so the bundle can be run anywhere.
import axios from 'axios';
import { attachRetry } from 'axios-attach-retry';

const statuses = [503, 200];
const api = axios.create({
  async adapter(config) {
    const response = { status: statuses.shift(), headers: {}, data: 'fine', config };
    if (response.status === 200) return response;
    throw new axios.AxiosError('Status 503', 'ERR_BAD_RESPONSE', config, {}, response);
  },
});
attachRetry(api, { delay: 1 });
api.get('/').then(({ data, config }) => console.log(`${data} after ${config.retryState.attempts} attempts`));
