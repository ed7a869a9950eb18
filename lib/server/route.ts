import type { Catalog } from './catalog.js';
import type { Exchange } from './exchange.js';
import type { Metrics } from './metrics.js';

/** Reads the request, and sends the answer. */
export type Route = (exchange: Exchange, catalog: Catalog, metrics: Metrics) => Promise<void>;
