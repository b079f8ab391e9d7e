// A real Redis on loopback, which saves nothing and ends when this process does.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';

export async function startRedis(port) {
  const settings = ['--bind', '127.0.0.1', '--port', String(port), '--save', '', '--appendonly', 'no'];
  const redis = spawn('redis-server', settings, { cwd: tmpdir(), stdio: ['ignore', 'pipe', 'inherit'] });
  process.once('exit', () => redis.kill('SIGKILL'));

  let output = '';
  await new Promise((resolve, reject) => {
    redis.once('error', (cause) => reject(new Error('redis-server must be on the PATH', { cause })));
    redis.once('exit', () => reject(new Error(`redis-server ended early:\n${output}`)));
    redis.stdout.on('data', (chunk) => {
      output += chunk;
      if (output.includes('Ready to accept connections')) resolve();
    });
  });

  return {
    async kill() {
      if (redis.kill('SIGKILL')) await once(redis, 'exit');
    },
  };
}
