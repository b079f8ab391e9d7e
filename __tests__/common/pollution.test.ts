import { readdirSync, readFileSync } from 'node:fs';
import axios from 'axios';
import { attachRetry } from '../../src';
import { withPollution } from '../support/pollution';
import { scriptedAdapter } from '../support/scripted';

test('no name that the source uses changes a call, if Object.prototype has it', async () => {
  const source = ['core', 'http', 'axios', 'node'].flatMap((folder) => {
    const path = `${__dirname}/../../src/${folder}`;
    return readdirSync(path, { recursive: true })
      .filter((file) => file.endsWith('.ts'))
      .map((file) => readFileSync(`${path}/${file}`, 'utf8'));
  });
  const names = new Set(source.join().match(/(?<=\.|readonly )\w+/g));
  async function summary(attach) {
    const { adapter, sent } = scriptedAdapter([503, 200, 503]);
    const api = axios.create({ adapter, headers: { 'content-type': 'application/json' } });
    if (attach) attachRetry(api, { delay: 0 });
    const status = ({ status, message }) => status ?? message;
    const outcomes = [];
    for (const method of ['put', 'post']) outcomes.push(await api[method]('/', [1]).then(status, status));
    return JSON.stringify([outcomes, sent.map(({ data, params }) => [data, params])]);
  }

  const bare = await summary(false);
  const ours = await summary(true);
  const harmful = [];
  for (const name of [...names].filter((name) => !(name in Object.prototype))) {
    const polluted = (attach) => withPollution(name, 1, () => summary(attach)).catch(String);
    if ((await polluted(false)) === bare && (await polluted(true)) !== ours) harmful.push(name);
  }
  expect(harmful).toEqual([]);
}, 120_000);
