// Everything that depends on how axios builds its interceptor chains is in this file.
//
// For each request, axios calls `forEach` on the request manager, asking each handler's `runWhen` as it goes,
// and then on the response manager, all synchronously. Shadowing the two methods lets us choose the chains for
// one request, while `handlers` and the ids that eject them stay as they are.
import axios, { type AxiosInstance } from 'axios';
import { settle, type Outcome } from '../core/outcome.js';
import { after, SECOND } from '../core/time.js';
import { ignore, isFunction, shapeOf } from '../core/values.js';
import { applicable, isSynchronous, type Handler, type Interceptors } from './interceptors.js';
import { isMarkedPerAttempt } from './markers.js';
import type { Config } from './types.js';

/** Registered, so that the ESM and the CJS build share one shadow, and replace each other's attachment. */
const SHADOW = Symbol.for('axios-attach-retry.shadow');
const TICKET = Symbol.for('axios-attach-retry.ticket');

type Visit = (handler: Handler<never>) => void;

interface Manager<Value = never> {
  /** An ejected handler leaves a null. */
  handlers?: (Handler<Value> | null)[];
  use(fulfilled: unknown, rejected: unknown, options: object): number;
  eject(id: number): void;
  forEach(visit: Visit): void;
  [SHADOW]?: Shadow;
}

/** The interceptors that axios is to run for one request. The request ones are in the order of running. */
interface Chain {
  readonly request: Handler[];
  readonly response: Handler<unknown>[];
}

/** Our two interceptors for one call. The first runs just before axios dispatches, and the second just after. */
export interface Pair {
  readonly request: Handler;
  readonly response: Handler<unknown>;
}

const same = <Value>(value: Value) => value;
const never = () => false;

// axios's typings leave out `forEach`.
const managersOf = (instance: AxiosInstance) =>
  instance.interceptors as unknown as { request: Manager<Config>; response: Manager<unknown> };

/** Gives a manager another `forEach`, and returns the way back. */
function replaceForEach(manager: Manager, forEach: Manager['forEach']): () => void {
  const own = Object.getOwnPropertyDescriptor(manager, 'forEach');
  manager.forEach = forEach;
  return () => {
    if (own) Object.defineProperty(manager, 'forEach', own);
    else Reflect.deleteProperty(manager, 'forEach');
  };
}

/** The request that axios is building a chain for; undefined if someone else is walking the handlers. */
function requestOf(visit: Visit): Config | undefined {
  let request: Config | undefined;
  const runWhen = (config: Config) => {
    request = config;
    return false;
  };
  visit({ fulfilled: same, runWhen });
  return request;
}

/** The chain that a retry brings with it. It has two seats, since a wrapper of `request()` may rebuild the config. */
function ticketOf({ retry, data }: Config): Chain | undefined {
  const ticket = shapeOf<typeof TICKET>(retry)[TICKET] ?? shapeOf<typeof TICKET>(data)[TICKET];
  // Only `sendThroughInstance` makes tickets.
  return isFunction(ticket) ? (ticket() as Chain) : undefined;
}

/** Our hold on an instance's two managers. It lasts while there is an attachment, or a retry on its way in. */
class Shadow {
  attachment: { chainFor(config: Config, nests: boolean): Chain | undefined; detach(): void } | undefined;
  pendingTickets = 0;
  /** Whether this axios knows `legacyInterceptorReqResOrdering`; undefined until a request makes it matter. */
  private knowsOrderingFlag: boolean | undefined;
  /** The response chain of the request whose request chain has just been built. */
  private nextResponses: Handler<unknown>[] | undefined;
  private readonly undo: (() => void)[];

  static of(instance: AxiosInstance): Shadow {
    const { request, response } = managersOf(instance);
    return (request[SHADOW] ??= new Shadow(request, response));
  }

  private constructor(request: Manager<Config>, response: Manager<unknown>) {
    const eachRequest = request.forEach.bind(request);
    const eachResponse = response.forEach.bind(response);
    this.undo = [
      replaceForEach(request, (visit) => {
        if (!this.visitRequestChain(visit)) eachRequest(visit);
      }),
      replaceForEach(response, (visit) => {
        const handlers = this.nextResponses;
        this.nextResponses = undefined;
        if (handlers) handlers.forEach(visit);
        else eachResponse(visit);
      }),
      () => Reflect.deleteProperty(request, SHADOW),
    ];
  }

  removeIfIdle(): void {
    if (!this.attachment && this.pendingTickets === 0) for (const undo of this.undo.splice(0)) undo();
  }

  private visitRequestChain(visit: Visit): boolean {
    const config = requestOf(visit);
    if (!config) return false;
    const nests = this.nests(config, visit);
    const chain = ticketOf(config) ?? this.attachment?.chainFor(config, nests);
    if (!chain) return false;
    for (const handler of nests ? chain.request.reverse() : chain.request) visit(handler);
    this.nextResponses = chain.response;
    return true;
  }

  /** Whether axios runs the request handlers last one first, which nests them around the response handlers. */
  private nests(config: Config, visit: Visit): boolean {
    const { transitional } = config;
    if (!transitional || transitional.legacyInterceptorReqResOrdering) return true;
    // An axios that knows the flag takes its absence for false, and an older one always nests. See if it is read.
    if (this.knowsOrderingFlag === undefined) {
      this.knowsOrderingFlag = false;
      const noteRead = () => (this.knowsOrderingFlag = true);
      config.transitional = Object.defineProperty({}, 'legacyInterceptorReqResOrdering', { get: noteRead });
      visit({ fulfilled: same, synchronous: true });
      config.transitional = transitional;
    }
    return !this.knowsOrderingFlag;
  }
}

/** Sorts a manager's handlers by their marks, and else by which side of our placeholder they are on. */
function sortHandlers<Value>({ handlers }: Manager<Value>, nests: boolean) {
  // Without the placeholder, which `clear()` removes, they all came later.
  const ourPlace = handlers?.findIndex((handler) => handler?.runWhen === never) ?? -1;
  const perAttempt: Handler<Value>[] = [];
  const perCall: Handler<Value>[] = [];
  handlers?.forEach((handler, place) => {
    if (!handler || place === ourPlace) return;
    const isPerAttempt =
      isMarkedPerAttempt(handler.fulfilled, handler.rejected) ?? (nests && place < ourPlace);
    (isPerAttempt ? perAttempt : perCall).push(handler);
  });
  return { perAttempt, perCall, hasOurs: ourPlace >= 0 };
}

/** For a handler whose `runWhen` we have asked already. */
const withoutRunWhen = ({ fulfilled, rejected, synchronous }: Handler): Handler => ({
  fulfilled,
  rejected,
  synchronous,
});

const unusable = () =>
  new TypeError(
    "attachRetry needs an axios instance, of a supported version, with axios's own interceptor managers",
  );

export function assertInstance(instance: unknown): asserts instance is AxiosInstance {
  const { request, interceptors } = shapeOf<keyof AxiosInstance>(instance);
  const managers = shapeOf<'request' | 'response'>(interceptors);
  const methods = [managers.request, managers.response]
    .map(shapeOf<keyof Manager>)
    .flatMap(({ use, eject, forEach }) => [use, eject, forEach]);
  if (![request, ...methods].every(isFunction)) throw unusable();
}

/** Puts a pair of interceptors, made afresh for each call, in place of the per-attempt ones. It returns `detach`. */
export function intercept(
  instance: AxiosInstance,
  createPair: (interceptors: Interceptors) => Pair,
): () => void {
  const { request, response } = managersOf(instance);
  request[SHADOW]?.attachment?.detach();
  const shadow = Shadow.of(instance);
  // These two only mark our place among the handlers.
  const requestId = request.use(same, undefined, { runWhen: never });
  const responseId = response.use(same, undefined, { runWhen: never });

  function chainFor(config: Config, nests: boolean): Chain | undefined {
    const responses = sortHandlers(response, nests);
    if (!responses.hasOurs) return undefined;
    const requests = sortHandlers(request, nests);
    const perCall = applicable(requests.perCall, config);
    const accepted = applicable(requests.perAttempt, config);
    if (nests) for (const list of [requests.perAttempt, accepted, perCall]) list.reverse();
    const pair = createPair({
      request: requests.perAttempt,
      accepted,
      response: responses.perAttempt,
      hasPerCall: perCall.length > 0,
      isSynchronous: perCall.every(isSynchronous) && accepted.every(isSynchronous),
    });
    return {
      request: [...perCall.map(withoutRunWhen), pair.request],
      response: [pair.response, ...responses.perCall],
    };
  }

  function detach(): void {
    if (shadow.attachment !== attachment) return;
    shadow.attachment = undefined;
    shadow.removeIfIdle();
    request.eject(requestId);
    response.eject(responseId);
  }

  const attachment = { chainFor, detach };
  shadow.attachment = attachment;
  // Before 0.21.2, axios drops `runWhen`.
  if (!sortHandlers(response, true).hasOurs) {
    detach();
    throw unusable();
  }
  return detach;
}

/**
 * A config that makes axios send nothing. Throwing from an interceptor wouldn't do: in a synchronous chain, older
 * axios sends the request anyway.
 */
export const sendNothing = (): Config =>
  // axios needs no more of a config than this.
  ({ adapter: () => Promise.resolve({}), headers: {} }) as unknown as Config;

/** How long a wrapper of `request()` may hold a retry. One that queues or joins requests is waiting for our own call. */
const WRAPPER_PATIENCE = SECOND;

/** axios's own `request`, under any override. Newer axios has it as `_request` too, which no patch replaces. */
function requestUnwrapped(instance: AxiosInstance, config: object): unknown {
  const { _request } = shapeOf<'_request'>(instance);
  return isFunction(_request)
    ? _request.call(instance, config)
    : axios.Axios.prototype.request.call(instance, config);
}

/**
 * Has the instance send a config just as it is: with no interceptors, and without its defaults merged in again.
 * `request()` gets a stand-in, whose ticket swaps the config in. The outcome is taken from inside the chain,
 * so that a wrapper of `request()` may be asynchronous, and may edit what goes in and what comes out.
 */
export function sendThroughInstance(instance: AxiosInstance, config: Config): Promise<Outcome> {
  return new Promise((resolve) => {
    let isUsed = false;
    let stopTimer = ignore;
    /** Tells whether the ticket was still good. */
    const useTicket = () => {
      const wasGood = !isUsed;
      isUsed = true;
      stopTimer();
      return wasGood;
    };
    const chain = (): Chain =>
      useTicket()
        ? { request: [{ fulfilled: () => config, synchronous: true }], response: [capture(resolve)] }
        : { request: [{ fulfilled: sendNothing, synchronous: true }], response: [] };
    // A function, because axios copies any plain object that it merges.
    const ticket = Object.assign(() => undefined, { [TICKET]: chain });

    async function submit(request: (standIn: object) => unknown): Promise<Outcome> {
      const { url, baseURL, method } = config;
      const shadow = Shadow.of(instance);
      shadow.pendingTickets += 1;
      const outcome = await settle(() =>
        request({ url, baseURL, method, headers: {}, retry: ticket, data: ticket }),
      );
      shadow.pendingTickets -= 1;
      shadow.removeIfIdle();
      return outcome;
    }

    /** For a wrapper that has ended without passing the ticket on, or that holds it too long. */
    async function goRoundWrapper(): Promise<void> {
      stopTimer();
      if (isUsed) return;
      const outcome = await submit((standIn) => requestUnwrapped(instance, standIn));
      if (useTicket()) resolve('error' in outcome ? outcome : { error: unusable() });
    }

    stopTimer = after(WRAPPER_PATIENCE, () => void goRoundWrapper());
    void submit((standIn) => instance.request(standIn)).then(goRoundWrapper);
  });
}

/** Takes the outcome, and leaves a copy for any wrapper, which might otherwise edit it a second time. */
const capture = (take: (outcome: Outcome) => void): Handler<unknown> => ({
  fulfilled(result) {
    take({ result });
    return { ...shapeOf(result) };
  },
  rejected(error) {
    take({ error });
    // eslint-disable-next-line @typescript-eslint/only-throw-error -- to an Error, axios would add a stack that nobody reads
    throw { ...shapeOf(error) };
  },
});
