import { createElement } from 'react';

/** Puts a value where the test can find it in the page. */
export const show = (value) =>
  createElement('output', null, encodeURIComponent(JSON.stringify(value)).replaceAll("'", '%27'));
