import type { LayerAddOn } from '../layer.js';
import { limitingLayer } from './layer.js';
import { SharedLimit } from './shared-limit.js';

/** The layer behind the `shareRateLimit` option. Each client has one. */
export const sharedRateLimit = (): LayerAddOn => ({
  name: 'shareRateLimit',
  stage: 'pause',
  layer: limitingLayer(
    () => new SharedLimit(),
    'shareRateLimit()',
    ({ policy: { shareRateLimit } }) => (typeof shareRateLimit === 'function' ? shareRateLimit : undefined),
  ),
});
