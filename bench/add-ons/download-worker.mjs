// Makes one download in a new process, and reports the most memory that the process ever held.
import { clients } from './download-clients.mjs';
import { checkFile } from './generated-file.mjs';

const { client, url, size } = JSON.parse(process.argv[2]);
const outcome = await checkFile(await clients[client].ours(url), size);
process.send({ outcome, peakBytes: process.resourceUsage().maxRSS * 1024 }, () => process.exit());
