// How add-ons combine. Each gives layers, and each layer wraps the sending of a call's attempts.
import type { HttpCall, HttpReport, Plan, Send, SendWrapper } from '../http/call.js';
import type { AddOn } from '../http/public-types.js';

/** Where each layer stands. One with a lower number wraps one with a higher, whatever the order of `use`. */
export const STAGES = {
  account: 0,
  download: 1,
  host: 2,
  part: 3,
  circuit: 4,
  pace: 5,
  credentials: 6,
  count: 7,
  telemetry: 8,
  health: 9,
};

/** It may pass on another plan, and return another report. Only the loop may repeat an attempt that was sent. */
export interface Layer {
  readonly stage: number;
  readonly send: (plan: Plan, next: Send) => Promise<HttpReport>;
}

export interface LayeredAddOn extends SendWrapper {
  /** It is called once for each call, and the layers may keep that call's state. */
  readonly layersFor: (call: HttpCall) => Layer[];
}

/** The add-ons of a call. Only `addOn` makes any, so they all have layers. */
export const addOnsOf = (call: HttpCall) => call.policy.use as readonly LayeredAddOn[];

function wrapInAll(send: Send, call: HttpCall): Send {
  const layers = addOnsOf(call).flatMap(({ layersFor }) => layersFor(call));
  layers.sort((one, other) => one.stage - other.stage);
  return layers.reduceRight<Send>((next, layer) => (plan) => layer.send(plan, next), send);
}

export const addOn = (name: AddOn['name'], layersFor: LayeredAddOn['layersFor']): LayeredAddOn => ({
  name,
  layersFor,
  wrapInAll,
});

/** The same plan, with one more edit after those that it has. */
export const withEdit = (plan: Plan, edit: NonNullable<Plan['edit']>): Plan => ({
  ...plan,
  edit(request) {
    plan.edit?.(request);
    edit(request);
  },
});

/** The same plan, with one more check after those that it has. */
export const withCheck = (plan: Plan, check: NonNullable<Plan['check']>): Plan => ({
  ...plan,
  check(outgoing) {
    const wait = plan.check?.(outgoing);
    return wait ? wait.then(() => check(outgoing)) : check(outgoing);
  },
});
