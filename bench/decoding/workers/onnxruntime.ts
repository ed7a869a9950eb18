/** onnxruntime-node on the step of setup/gpt2_onnx.py. Each step's cache is the next one's input. */
import { readFileSync } from 'node:fs';
import type { Inputs, LoadRequest } from '../../protocol.js';
import { openSession, type OrtTensor, type Settings } from '../../workers/ort-session.js';
import { type Call, type Runner, serve } from '../../workers/serve.js';
import { asResult, type DecodingSettings, promptTokens } from './tokens.js';

async function load(request: LoadRequest<Settings & DecodingSettings>): Promise<Runner> {
  const [ort, session] = await openSession(request);
  const emptyShape = JSON.parse(readFileSync(`${request.path}.empty-cache.json`, 'utf8')) as number[];
  const pasts = session.inputNames.filter((name) => name.startsWith('past'));
  const single = (value: number): OrtTensor => new ort.Tensor('int64', BigInt64Array.of(BigInt(value)), [1, 1]);

  function bind(inputs: Inputs): Call {
    return async () => {
      const feeds: Record<string, OrtTensor> = { token: single(promptTokens(inputs)[0]) };
      for (const name of pasts) feeds[name] = new ort.Tensor('float32', new Float32Array(0), emptyShape);
      const tokens: number[] = [];
      while (tokens.length < request.settings.tokens) {
        feeds.position = single(tokens.length);
        const results = await session.run(feeds);
        for (const name of pasts) feeds[name] = results[name.replace('past', 'present')];
        feeds.token = results.next;
        tokens.push(Number((results.next.data as BigInt64Array)[0]));
      }
      return asResult(() => tokens);
    };
  }
  return { version: ort.env.versions.node, bind };
}

await serve(load);
