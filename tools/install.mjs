// Installs this folder's packages, unless the last install was made from the same package.json and lockfile.
import { execSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';

process.chdir(import.meta.dirname);

// `npm ci` empties node_modules first, so an install that fails halfway leaves no hash behind.
const HASH_FILE = 'node_modules/.installed-hash';
const hash = createHash('sha256')
  .update(readFileSync('package.json'))
  .update(readFileSync('package-lock.json'))
  .digest('hex');

const isCurrent = existsSync(HASH_FILE) && readFileSync(HASH_FILE, 'utf8') === hash;
if (!isCurrent) {
  console.log('Installing the packages of tools/, which take about 1.3 GB');
  execSync('npm ci', { stdio: 'inherit' });
  writeFileSync(HASH_FILE, hash);
}
