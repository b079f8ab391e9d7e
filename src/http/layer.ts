// The contract between the two HTTP entry points and the layers that wrap each of their attempts.
import type { Call, Host } from '../core/call.js';
import type { Policy } from '../core/policy.js';
import type { Report } from '../core/report.js';
import type { Scope, Signal } from '../core/scope.js';
import type { Stream } from './body/streams.js';
import type { HeaderReader } from './headers.js';
import type { AddOn } from './types.js';
import type { HttpTarget } from './url.js';

/** A request, as far as a layer needs to know it. */
export interface RequestView {
  readonly target: HttpTarget;
  /** The request as the user's own functions know it, such as the one that gives a rate limit's key. */
  forUser(): unknown;
}

/** An `Authorization` header that only some servers may see. */
export interface Credential {
  /** Without a value, the request goes with no such header. */
  readonly value: string | undefined;
  isAllowedAt(url: string): boolean;
  /** Whether a header has this credential or a recent one, as the config of an earlier call does. */
  isOurs(header: string): boolean;
}

/** The next attempt. A layer that wants to change it passes on a new one. */
export interface HttpRequest extends RequestView {
  /** Whether the body is known to be one that can be sent more than once. */
  canResendBody(): boolean;
  /** Set if `target` has been moved under this base URL. */
  readonly base?: string;
  /** Headers to set, by their names in lower case. */
  readonly headers?: Readonly<Record<string, string>>;
  readonly credential?: Credential;
  /** The time allowed until the response's headers, besides the user's own timeout. */
  readonly timeout?: number;
  /**
   * Told how the attempt ended, before any inner layer has acted on that. An attempt that was still on the wire at
   * the call's deadline has hung.
   */
  readonly watchers?: readonly ((ending: HttpReport | 'hung') => void)[];
  /**
   * Run just before sending, on the request as the per-attempt interceptors have left it. A check may delay the
   * attempt by returning a promise, or stop it by throwing.
   */
  readonly checks: readonly ((final: RequestView) => Promise<void> | undefined)[];
}

/** The body of a streamed response, while nothing has read it. */
export interface Download {
  readonly body: Stream;
  /** The user's limit on its length. */
  readonly mostBytes: number;
  /** Reads the headers as the server sent them. */
  readonly header: HeaderReader;
  /** The same report, with another stream for the caller. */
  withBody(body: Stream): HttpReport;
}

export interface HttpReport extends Report {
  /** Where the request really went, after the per-attempt interceptors. */
  readonly target: HttpTarget;
  /** False if the attempt was stopped before anything left. */
  readonly wasSent: boolean;
  /** The transport shows that the server didn't apply the request. */
  readonly wasNotApplied?: boolean;
  /** What the `idempotent` option said of the request. */
  readonly declaredIdempotent?: boolean | undefined;
  /** The answer was a 429, or a 403 that stands for one. */
  readonly rateLimited?: boolean | undefined;
  /** The URL that answered, if the transport shows that it followed a redirect. */
  readonly redirectedTo?: string | undefined;
  readonly download?: Download | undefined;
  readonly shelve?: ((scope: Scope) => Promise<HttpReport>) | undefined;
}

export type Send = (request: HttpRequest) => Promise<HttpReport>;

/** Wraps the sending of each attempt. It is called once for each call, and may keep that call's state. */
export type Layer = (next: Send, call: HttpCall) => Send;

/** Where the layers stand, the outermost first. This is why the order of `use` doesn't matter. */
export const STAGES = ['download', 'host', 'circuit', 'pause', 'pace', 'credentials', 'telemetry'] as const;

/** An add-on, as the package knows it. */
export interface LayerAddOn extends AddOn {
  readonly stage: (typeof STAGES)[number];
  readonly layer: Layer;
  /** Origins that stand in for each other, and so may all see the same credentials. */
  readonly mirrors?: readonly string[];
}

/** The options of an HTTP call, checked and with the defaults filled in. */
export interface HttpPolicy extends Policy {
  readonly statusCodes: readonly number[];
  /** In upper case. */
  readonly methods: readonly string[];
  readonly idempotent?: boolean | ((request: unknown) => unknown);
  readonly idempotencyKey?: boolean | (() => string);
  readonly shareRateLimit?: boolean | ((request: unknown) => unknown);
  readonly use: readonly LayerAddOn[];
  readonly body?: () => unknown;
  readonly timeout?: number;
}

/** What `attachRetry` and `wrapFetch` each supply for a call. */
export interface HttpHost extends Host {
  /** The caller's signal. */
  readonly signal: Signal | undefined;
  /** The client's own base URL, if it has one. */
  readonly baseUrl?: string | undefined;
  /** The client's add-on for the `shareRateLimit` option. */
  readonly sharedRateLimit: LayerAddOn;
  /** Cancels a scope when the caller cancels the call. */
  follow(scope: Scope): void;
  nextRequest(): HttpRequest;
  /** Makes one attempt and judges it. */
  send(request: HttpRequest, call: HttpCall): Promise<HttpReport>;
  /** An error of the kind that this entry point's callers expect. */
  createError(code: string, message: string): Error;
}

export type HttpCall = Call<HttpPolicy, HttpHost>;
