import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';

const POSTGRES_ROOT = '/usr/lib/postgresql';

/** Finds a program on the PATH, or where Debian puts it. */
export function findProgram(name, debianPackage) {
  const versions = existsSync(POSTGRES_ROOT) ? readdirSync(POSTGRES_ROOT) : [];
  const folders = [
    ...process.env.PATH.split(delimiter),
    '/usr/sbin',
    ...versions.map((version) => join(POSTGRES_ROOT, version, 'bin')),
  ];
  const path = folders.map((folder) => join(folder, name)).find(existsSync);
  if (!path)
    throw new Error(`This test needs ${name} on the PATH. On Debian: apt-get install ${debianPackage}`);
  return path;
}

export function scratchFolder() {
  const path = mkdtempSync(join(tmpdir(), 'axios-attach-retry-'));
  return { path, remove: () => rmSync(path, { recursive: true, force: true, maxRetries: 5 }) };
}

/** Starts a program, and returns the function that ends it with a signal. */
export function startProgram(path, parameters, options) {
  const child = spawn(path, parameters, { stdio: 'ignore', ...options });
  const exit = once(child, 'exit');
  return (signal) => {
    child.kill(signal);
    return exit;
  };
}

export const accepts = (port) =>
  new Promise((resolve) => {
    const socket = net.connect(port, '127.0.0.1', () => {
      socket.destroy();
      resolve(true);
    });
    socket.on('error', () => resolve(false));
  });
