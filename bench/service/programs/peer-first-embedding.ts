/** The same on onnxruntime-node, with the tokenizer's library and nothing of tracefuse. */
import { readFileSync } from 'node:fs';
import { Tokenizer } from '@huggingface/tokenizers';
import { loadPeer, type PeerSettings } from './peer.js';

const [folder, text, settings] = process.argv.slice(2);
const runBatch = await loadPeer(JSON.parse(settings) as PeerSettings);
const read = (file: string): object => JSON.parse(readFileSync(`${folder}/${file}`, 'utf8')) as object;
const tokenizer = new Tokenizer(read('tokenizer.json'), read('tokenizer_config.json')) as {
  encode(text: string): { ids: number[] };
};
const [vector] = await runBatch([tokenizer.encode(text).ids]);
console.log(JSON.stringify(Array.from(vector)));
