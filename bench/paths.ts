import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const benchFolder: string = dirname(fileURLToPath(import.meta.url));

/** Holds the peers and the kernel caches. Disposable. */
export const peersFolder: string = resolve(process.env.TRACEFUSE_BENCH_PEERS || join(benchFolder, '.peers'));
