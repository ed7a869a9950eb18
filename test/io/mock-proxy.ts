// A proxy on the loopback address, which passes requests on to that address only.
import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { connect, createServer as createSocketServer } from 'node:net';
import type { AddressInfo, Socket } from 'node:net';

export async function startProxy() {
  const seen: { method?: string; port: number; credentials?: string }[] = [];
  const sockets = new Set<Socket>();
  const server = createServer((request, response) => {
    const { method, headers } = request;
    const { port, pathname: path } = new URL(request.url ?? '');
    seen.push({ method, port: Number(port), credentials: headers['proxy-authorization'] });
    forward({ host: '127.0.0.1', port, path, method, headers, agent: false }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
    })
      .on('error', () => response.destroy())
      .end();
  });
  server.on('connection', (socket) => sockets.add(socket));
  server.on('connect', ({ method, url = '', headers }, client) => {
    const port = Number(url.split(':')[1]);
    seen.push({ method, port, credentials: headers['proxy-authorization'] });
    const upstream = connect(port, '127.0.0.1', () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(upstream).pipe(client);
    });
    sockets.add(upstream);
    for (const socket of [client, upstream]) socket.on('error', () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    host: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    seen,
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** SOCKS 5, with no login. */
export async function startSocksProxy() {
  const ports = new Set<number>();
  const sockets = new Set<Socket>();
  const server = createSocketServer((client) => {
    sockets.add(client.on('error', () => {}));
    client.once('data', () => {
      client.write(Uint8Array.of(5, 0));
      client.once('data', (request: Buffer) => {
        const port = request.readUInt16BE(request.length - 2);
        ports.add(port);
        const upstream = connect(port, '127.0.0.1', () => {
          client.write(Uint8Array.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
          client.pipe(upstream).pipe(client);
        });
        sockets.add(upstream.on('error', () => {}));
      });
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    host: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    ports,
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
