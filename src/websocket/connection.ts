import type { CancelScope } from '../core/cancel-scope.js';
import { readError, timeoutError } from '../core/errors.js';
import { badValue } from '../core/options.js';
import { Timer } from '../core/time.js';
import { asRecord, asString, isFunction, isPromiseLike, noop } from '../core/values.js';
import type { WebSocketClose, WebSocketLike } from './types.js';

const OPEN = 1;
const CLOSED = 3;
export const NORMAL = 1000;
export const ABNORMAL = 1006;

/** How one connection went. */
export interface ConnectionResult extends WebSocketClose {
  /** Undefined if the handshake failed. The silence for which it was abandoned doesn't count. */
  readonly uptime: number | undefined;
  readonly cause: unknown;
  /** It was abandoned because no message came. */
  readonly wasIdle: boolean;
  /** The HTTP response, if the handshake failed with one. */
  readonly response: { readonly status: number; readonly headers: unknown } | undefined;
}

/** What a socket from `ws` has beyond the browser's. */
interface WsSocket extends WebSocketLike {
  terminate?(): void;
  /** The handshake's request. Its public event for the response would switch off the socket's own error. */
  readonly _req?: { readonly res?: { readonly headers?: unknown } } | null;
}

/** Follows one socket, from the call of `open` until it closes, times out or is cancelled. */
export class Connection {
  private socket: WsSocket | undefined;
  private openedAt: number | undefined;
  private lastHeardAt = 0;
  private cause: unknown;
  private wasIdle = false;
  private hasEnded = false;
  private end: (closeEvent?: unknown) => void = noop;
  private readonly ended = new Promise((resolve) => (this.end = resolve));
  /** First for the handshake, and then for silence. */
  private readonly timer: Timer;

  private readonly listeners = {
    open: () => {
      this.openedAt = this.lastHeardAt = this.scope.clock.now();
      this.timer.set(this.limits.idleTimeout);
    },
    message: () => {
      this.lastHeardAt = this.scope.clock.now();
    },
    error: (event: unknown) => {
      this.cause = asRecord<'error'>(event).error;
      // After a failed handshake, Node's own WebSocket sends no `close` event.
      if (this.openedAt === undefined) this.end();
    },
    close: (event: unknown) => {
      this.end(event);
    },
  };

  constructor(
    private readonly scope: CancelScope,
    private readonly limits: { readonly timeout: number; readonly idleTimeout: number },
  ) {
    this.timer = new Timer(scope.clock, () => {
      this.checkTime();
    });
  }

  /** `opening` is what the user's `open` returned. A cancelled scope closes the socket, and rejects. */
  async watch(opening: unknown): Promise<ConnectionResult> {
    this.timer.set(this.limits.timeout);
    try {
      // A socket that is handed over at once is adopted at once, so that none of its events is missed.
      const adopted = isPromiseLike(opening)
        ? opening.then((socket) => this.adopt(socket))
        : this.adopt(opening);
      return this.describe(await this.scope.race(Promise.race([adopted, this.ended])));
    } finally {
      this.hasEnded = true;
      this.timer.set(Infinity);
      this.release();
    }
  }

  private adopt(socket: unknown): Promise<unknown> {
    if (!isFunction(asRecord<keyof WebSocketLike>(socket).addEventListener)) {
      throw badValue('open()', 'a WebSocket', socket);
    }
    // Having that method, it is taken for a socket.
    this.socket = socket as WsSocket;
    if (this.hasEnded) {
      this.release();
      return this.ended;
    }
    for (const [type, listener] of this.listenerList()) this.socket.addEventListener(type, listener);
    if (this.socket.readyState === OPEN) this.listeners.open();
    if (this.socket.readyState === CLOSED) this.end();
    return this.ended;
  }

  private checkTime(): void {
    const { timeout, idleTimeout } = this.limits;
    const isOpen = this.openedAt !== undefined;
    const silenceLeft = this.lastHeardAt + idleTimeout - this.scope.clock.now();
    if (isOpen && silenceLeft > 0) {
      this.timer.set(silenceLeft);
      return;
    }
    this.wasIdle = isOpen;
    this.cause = timeoutError(isOpen ? idleTimeout : timeout);
    this.end();
  }

  private describe(closeEvent: unknown): ConnectionResult {
    const { code, reason } = asRecord<keyof WebSocketClose>(closeEvent);
    const { openedAt, cause, wasIdle, socket } = this;
    const aliveUntil = wasIdle ? this.lastHeardAt : this.scope.clock.now();
    const status = /^Unexpected server response: (\d{3})/.exec(readError(cause).message)?.[1];
    return {
      code: Number(code ?? ABNORMAL),
      reason: asString(reason),
      uptime: openedAt === undefined ? undefined : aliveUntil - openedAt,
      cause,
      wasIdle,
      response: status ? { status: Number(status), headers: socket?._req?.res?.headers } : undefined,
    };
  }

  private release(): void {
    const { socket } = this;
    if (!socket) return;
    for (const [type, listener] of this.listenerList()) socket.removeEventListener(type, listener);
    if (socket.readyState === CLOSED) return;
    // `ws` answers a close during the handshake with an `error` event, which would end the process unheard.
    socket.addEventListener('error', noop);
    // A silent peer won't answer a closing handshake either, and `ws` would wait 30 s for it.
    if (this.wasIdle && socket.terminate) socket.terminate();
    else socket.close(NORMAL);
  }

  private listenerList() {
    return (['open', 'message', 'error', 'close'] as const).map(
      (type) => [type, this.listeners[type]] as const,
    );
  }
}
