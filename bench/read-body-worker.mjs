// Prints one client's CPU time for PUTs whose interceptor reads the body.
import { createClient, makeRows } from './clients.mjs';
import { cpuTime } from './measure.mjs';

const spreadConfig = (api) => api.interceptors.request.use((config) => ({ ...config }));
const api = createClient(process.argv[2], {}, () => ({ status: 200, data: '{"id":1}' }), spreadConfig);
const rows = makeRows(1000);
const put = () => api.put('/items', { rows });

await cpuTime(put, 200, 1);
console.log(await cpuTime(put, 500, 1));
