/** A contender's results on many inputs, untimed. */
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ContenderProcess } from './contender-process.js';
import type { Contender } from './contenders.js';
import type { Model } from './models.js';
import { peersFolder } from './paths.js';
import type { Inputs, Output } from './protocol.js';

export async function evaluate(
  contender: Contender,
  model: Model,
  samples: readonly Inputs[],
  threads: number,
): Promise<Output[]> {
  console.error(`Evaluating ${model.name} with ${contender.name}`);
  const child = new ContenderProcess(contender, threads, join(peersFolder, 'cache', contender.name));
  try {
    await child.load(model);
    const outputs: Output[] = [];
    for (const inputs of samples) outputs.push(await child.ask('evaluate', { inputs }));
    return outputs;
  } finally {
    await child.stop();
  }
}

/** The same, kept among the peers' files until the model's file, the settings or the samples change. */
export const evaluateOnce: typeof evaluate = async (contender, model, samples, threads) => {
  const recipe = [statSync(contender.modelPath(model)).mtimeMs, contender.settings(model), samples];
  const hash = createHash('sha1').update(JSON.stringify(recipe)).digest('hex');
  const file = join(peersFolder, 'outputs', `${model.name}-${contender.name}-${hash}.json`);
  if (!existsSync(file)) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, JSON.stringify(await evaluate(contender, model, samples, threads)));
  }
  return JSON.parse(readFileSync(file, 'utf8')) as Output[];
};
