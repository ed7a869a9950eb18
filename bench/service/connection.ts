/** One kept-alive HTTP connection on loopback. The load generator shares the cores, and `node:http` costs more. */
import { connect, type Socket } from 'node:net';

export interface Response {
  readonly status: number;
  readonly body: string;
}

const timeoutMs = 60_000;

export function postRequest(path: string, json: object): Buffer {
  const body = JSON.stringify(json);
  const headers = `host: 127.0.0.1\r\ncontent-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}`;
  return Buffer.from(`POST ${path} HTTP/1.1\r\n${headers}\r\n\r\n${body}`);
}

export class Connection {
  readonly #socket: Socket;
  #received = '';
  #waiter: { resolve(response: Response): void; reject(error: Error): void } | undefined;

  constructor(port: number) {
    this.#socket = connect({ port, host: '127.0.0.1', noDelay: true, timeout: timeoutMs }).setEncoding('latin1');
    this.#socket.on('data', (chunk: string) => this.#receive(chunk));
    this.#socket.on('timeout', () => this.#socket.destroy(new Error(`no answer in ${timeoutMs} ms`)));
    this.#socket.on('error', (error) => this.#waiter?.reject(error));
    this.#socket.on('close', () => this.#waiter?.reject(new Error('the server closed the connection')));
  }

  /** One at a time. */
  send(request: Buffer): Promise<Response> {
    return new Promise((resolve, reject) => {
      this.#waiter = { resolve, reject };
      this.#socket.write(request, (error) => error && reject(error));
    });
  }

  close(): void {
    this.#socket.destroy();
  }

  #receive(chunk: string): void {
    const received = (this.#received += chunk);
    const headEnd = received.indexOf('\r\n\r\n');
    if (headEnd < 0) return;
    const length = Number(/^content-length: (\d+)/im.exec(received.slice(0, headEnd))?.[1] ?? 0);
    const body = received.slice(headEnd + 4);
    if (body.length < length) return;
    this.#received = '';
    this.#waiter?.resolve({ status: Number(received.split(' ', 2)[1]), body });
  }
}
