// The requests whose answers have not been sent in full, and the bytes that they hold.
import { EventEmitter, once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { ApiError } from './errors.js';

/** How long a client may take to read its answer. A shutdown waits for that. */
const sendTimeoutMs = 20_000;

interface Exchange {
  bytes: number;
  readonly clientLeft: AbortController;
  sendTimer?: NodeJS.Timeout;
}

export class InFlight {
  readonly #exchanges = new Map<IncomingMessage, Exchange>();
  readonly #bySocket = new WeakMap<Socket, Set<IncomingMessage>>();
  readonly #events = new EventEmitter();
  #bytes = 0;

  get bytes(): number {
    return this.#bytes;
  }

  /** Counts a request until its answer is sent, or its connection is lost. */
  add(request: IncomingMessage, response: ServerResponse, bytes: number): void {
    this.#exchanges.set(request, { bytes, clientLeft: new AbortController() });
    this.#bytes += bytes;
    const onSocket = this.#requestsOn(request.socket).add(request);
    response.once('finish', () => {
      onSocket.delete(request);
      this.#end(request);
    });
  }

  resize(request: IncomingMessage, bytes: number): void {
    const exchange = this.#exchanges.get(request);
    if (exchange === undefined) return;
    this.#bytes += bytes - exchange.bytes;
    exchange.bytes = bytes;
  }

  /** From now on the request holds its answer, for a limited time. */
  startSending(request: IncomingMessage, bytes: number): void {
    this.resize(request, bytes);
    const exchange = this.#exchanges.get(request);
    if (exchange !== undefined) exchange.sendTimer ??= setTimeout(() => request.socket.destroy(), sendTimeoutMs);
  }

  /** Aborts when the request's client has gone. */
  signalOf(request: IncomingMessage): AbortSignal {
    return this.#exchanges.get(request)?.clientLeft.signal ?? AbortSignal.abort(clientLeft());
  }

  /** Resolves when the requests that have by now arrived in full have ended. */
  async answered(): Promise<void> {
    for (const request of [...this.#exchanges.keys()].filter(({ complete }) => complete)) {
      while (this.#exchanges.has(request)) await once(this.#events, 'end');
    }
  }

  /** Only the socket tells of its loss: a response that is pipelined behind another gets no event. */
  #requestsOn(socket: Socket): Set<IncomingMessage> {
    const known = this.#bySocket.get(socket);
    if (known !== undefined) return known;
    const requests = new Set<IncomingMessage>();
    this.#bySocket.set(socket, requests);
    socket.once('close', () => {
      for (const request of requests) {
        this.#exchanges.get(request)?.clientLeft.abort(clientLeft());
        this.#end(request);
      }
    });
    return requests;
  }

  #end(request: IncomingMessage): void {
    this.resize(request, 0);
    clearTimeout(this.#exchanges.get(request)?.sendTimer);
    this.#exchanges.delete(request);
    this.#events.emit('end');
  }
}

function clientLeft(): ApiError {
  return new ApiError(499, 'The client closed the connection.');
}
