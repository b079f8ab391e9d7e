import process from 'node:process';
import { playAll } from './scenarios.mjs';

console.log(JSON.stringify(await playAll(process.argv[2])));
process.exit();
