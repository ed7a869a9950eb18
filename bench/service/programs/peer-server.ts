/** The routes of `tracefuse serve`, with onnxruntime-node as the model. */
import { loadTokenizer } from 'tracefuse/models';
import { Catalog } from '../../../lib/server/catalog.js';
import { Server } from '../../../lib/server/server.js';
import { defaultLimits } from '../../../lib/server/settings.js';
import { modelName } from '../workload.js';
import { peerEmbedder } from './peer-embedder.js';
import { loadPeer, type PeerSettings } from './peer.js';

export interface PeerServerSettings extends PeerSettings {
  readonly model: string;
  readonly joined: boolean;
}

const settings = JSON.parse(process.argv[2]) as PeerServerSettings;
const embedder = peerEmbedder(await loadPeer(settings), await loadTokenizer(settings.model), settings.joined);
const server = new Server({ ...defaultLimits, apiKeys: [], isOpen: false, report: console.error });
server.catalog = new Catalog([{ name: modelName, embedder }]);
console.log(`Ready on ${await server.listen('127.0.0.1', 0)}`);
