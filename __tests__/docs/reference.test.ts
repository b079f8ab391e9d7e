// The manual's reference pages against the package, and its links against each other.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { retry, wrapFetch } from '../../src';
import { rejection } from '../support/clock';

const ROOT = join(__dirname, '../..');
const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const firstCells = (page) =>
  read(page)
    .match(/^\| [^|]+/gm)
    .join();
const namesIn = (text) => [...text.matchAll(/`(\w+)/g)].map(([, name]) => name);

test('the API page names every export, and nothing else', () => {
  const exported = [...read('src/index.ts').matchAll(/{([^}]+)}/g)].flatMap(([, names]) =>
    names.match(/\b(?!type )\w+/g),
  );
  expect(namesIn(firstCells('docs/api.md')).sort()).toEqual(exported.sort());
});

test('the options page has a heading for every option of wrapFetch and retry', async () => {
  const errors = [wrapFetch(fetch)('/', { retry: { unknown: 1 } }), retry(jest.fn(), { unknown: 1 })];
  const known = (await Promise.all(errors.map(rejection))).flatMap(({ message }) =>
    message.split('one of ')[1].split(', '),
  );
  expect(
    namesIn(
      read('docs/options.md')
        .match(/^### .*/gm)
        .join(),
    ).sort(),
  ).toEqual([...new Set(known)].sort());
});

test('the errors page has a row for every stop reason and error code', () => {
  const members = ['StopReason', 'RetryErrorCode'].flatMap((type) =>
    new RegExp(`type ${type} =([^;]+)`).exec(read('src/core/types.ts'))[1].match(/[\w-]+/g),
  );
  const listed = firstCells('docs/errors.md').match(/(?<=`)[\w-]+(?=`)/g);
  expect(listed.sort()).toEqual([...members, 'ETIMEDOUT'].sort());
});

const pages = ['.', 'docs'].flatMap((folder) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name)),
);
const anchorsOf = (page) =>
  read(page)
    .match(/^#+ .*/gm)
    .map((heading) =>
      heading
        .replace(/^#+ |[^\w -]/g, '')
        .replaceAll(' ', '-')
        .toLowerCase(),
    );

test('every link between pages leads somewhere', () => {
  const links = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => ({
      page,
      target: path ? join(dirname(page), path) : page,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(0);
  expect(
    links.filter(
      ({ target, anchor }) =>
        !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor)),
    ),
  ).toEqual([]);
});
