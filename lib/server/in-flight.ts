// The requests whose answers have not been sent in full.
import { EventEmitter, once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { Exchange } from './exchange.js';
import type { Limits } from './settings.js';

const sweepMs = 250;

export class InFlight {
  readonly total = { bytes: 0 };
  readonly exchanges = new Set<Exchange>();
  private readonly bySocket = new WeakMap<Socket, Set<Exchange>>();
  private readonly events = new EventEmitter();
  private readonly sweeper = setInterval(() => this.cutOffSlowReaders(), sweepMs).unref();

  constructor(
    private readonly limits: Limits,
    private readonly onEnd: (exchange: Exchange, isAnswered: boolean) => void,
  ) {}

  /** Counts a request until its answer is sent, or its connection is lost. */
  add(request: IncomingMessage, response: ServerResponse): Exchange {
    const exchange = new Exchange(request, response, this.limits, this.total);
    this.exchanges.add(exchange);
    const onSocket = this.exchangesOn(request.socket).add(exchange);
    response.once('finish', () => {
      onSocket.delete(exchange);
      this.end(exchange, true);
    });
    return exchange;
  }

  /** Resolves when the requests that have by now arrived in full have ended, or after so long. */
  async answered(timeoutMs: number): Promise<void> {
    const signal = AbortSignal.timeout(timeoutMs);
    for (const exchange of [...this.exchanges].filter(({ request }) => request.complete)) {
      while (this.exchanges.has(exchange) && !signal.aborted)
        await once(this.events, 'end', { signal }).catch(() => {});
    }
  }

  close(): void {
    clearInterval(this.sweeper);
  }

  /** The time adds up, so a client that reads a little now and then is cut off too. */
  private cutOffSlowReaders(): void {
    for (const exchange of this.exchanges) {
      if (exchange.response.writableLength > 0) exchange.stalledMs += sweepMs;
      if (exchange.stalledMs > 1000 * this.limits.clientSeconds) exchange.request.socket.destroy();
    }
  }

  /** Only the socket tells of its loss: a response that is pipelined behind another gets no event. */
  private exchangesOn(socket: Socket): Set<Exchange> {
    const known = this.bySocket.get(socket);
    if (known !== undefined) return known;
    const exchanges = new Set<Exchange>();
    this.bySocket.set(socket, exchanges);
    socket.once('close', () => exchanges.forEach((exchange) => this.end(exchange, false)));
    return exchanges;
  }

  private end(exchange: Exchange, isAnswered: boolean): void {
    if (!this.exchanges.delete(exchange)) return;
    exchange.end();
    this.onEnd(exchange, isAnswered);
    this.events.emit('end');
  }
}
