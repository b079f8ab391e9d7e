// Real browsers, which can reach only loopback. Each function opens a URL until the test ends.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { chromium } from 'playwright-core';
import { afterTest } from './cleanup';
import { findProgram, scratchFolder, startProgram } from './programs';
import { freePort } from './server';

/** The name gives a page a plain-http origin that is not a secure context. No other name resolves. */
export const launchChromium = () =>
  chromium.launch({
    executablePath: findProgram('chromium', 'chromium'),
    args: [
      '--host-resolver-rules=MAP app.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
      '--no-proxy-server',
      '--disable-quic',
    ],
  });

export async function openInChromium(url) {
  const browser = await launchChromium();
  afterTest(() => browser.close());
  await (await browser.newPage()).goto(url);
}

function temporaryHome() {
  const folder = scratchFolder();
  afterTest(folder.remove);
  return folder.path;
}

export async function openInFirefox(url) {
  const home = temporaryHome();
  const preferences = {
    'network.dns.disabled': true,
    // Whatever it fetches by itself goes to a proxy that isn't there. Loopback never uses a proxy.
    'network.proxy.type': 1,
    ...Object.fromEntries(['http', 'ssl'].map((scheme) => [`network.proxy.${scheme}`, '127.0.0.1'])),
    'network.proxy.http_port': await freePort(),
    'network.proxy.ssl_port': await freePort(),
    'network.captive-portal-service.enabled': false,
    'network.connectivity-service.enabled': false,
    'network.manage-offline-status': false,
    'datareporting.policy.dataSubmissionEnabled': false,
    'browser.aboutwelcome.enabled': false,
  };
  const lines = Object.entries(preferences).map((pair) => `user_pref(${JSON.stringify(pair).slice(1, -1)});`);
  writeFileSync(`${home}/user.js`, lines.join('\n'));
  const flags = ['--headless', '--no-remote', '--profile', home, url];
  const stop = startProgram(findProgram('firefox-esr', 'firefox-esr'), flags, {
    env: { ...process.env, HOME: home },
  });
  afterTest(() => stop('SIGTERM'));
}

export async function openInWebKit(url) {
  const browser = readdirSync('/usr/lib')
    .flatMap((folder) =>
      ['4.0', '4.1'].map((version) => `/usr/lib/${folder}/webkit2gtk-${version}/MiniBrowser`),
    )
    .find(existsSync);
  if (!browser)
    throw new Error("This test needs WebKit's MiniBrowser. On Debian: apt-get install webkit2gtk-driver");
  // Xvfb picks a free display, and writes its number to the pipe.
  const screen = spawn(findProgram('Xvfb', 'xvfb'), ['-displayfd', '1', '-nolisten', 'tcp'], {
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  afterTest(() => screen.kill());
  const [display] = await once(screen.stdout, 'data');
  const env = {
    PATH: process.env.PATH,
    HOME: temporaryHome(),
    DISPLAY: `:${Number(display)}`,
    WEBKIT_DISABLE_COMPOSITING_MODE: '1',
  };
  const stop = startProgram(browser, [url], { env });
  afterTest(() => stop('SIGTERM'));
}
