// `npm start`: compiles one transformer block with random weights, shows its kernels, and times it.
import { compile, explain, manualSeed, nn, randn, scaledDotProductAttention } from 'tracefuse';
import type { Tensor } from 'tracefuse';

const [length, width, heads] = [128, 384, 12];

class Block extends nn.Module {
  readonly query = new nn.Linear(width, width);
  readonly key = new nn.Linear(width, width);
  readonly value = new nn.Linear(width, width);
  readonly output = new nn.Linear(width, width);
  readonly attentionNorm = new nn.LayerNorm(width);
  readonly up = new nn.Linear(width, 4 * width);
  readonly down = new nn.Linear(4 * width, width);
  readonly finalNorm = new nn.LayerNorm(width);

  forward(input: Tensor): Tensor {
    const [query, key, value] = [this.query, this.key, this.value].map((projection) =>
      projection.forward(input).unflatten(-1, [heads, -1]).transpose(1, 2),
    );
    const mixed = scaledDotProductAttention(query, key, value).transpose(1, 2).flatten(2);
    const hidden = this.attentionNorm.forward(this.output.forward(mixed).add(input));
    return this.finalNorm.forward(this.down.forward(this.up.forward(hidden).gelu()).add(hidden));
  }
}

manualSeed(0);
const block = new Block();
const input = randn([1, length, width]);
const eager = (x: Tensor): Tensor => block.forward(x);
const compiled = compile(eager);

console.log(`A transformer block on [${input.shape.join(', ')}]\n\n${String(await explain(eager, input))}\n`);

const start = performance.now();
compiled(input);
await compiled.ready();
const { compiles, cacheHits } = compiled.stats();
const origin = cacheHits > 0 ? 'Loaded the kernels from the cache' : 'Compiled the kernels';
if (compiles > 0) console.log(`${origin} in ${(performance.now() - start).toFixed(0)} ms`);

// In turns, so that a busy spell of the machine falls on both.
const samples: number[][] = [[], []];
for (let round = 0; round < 200; round++) {
  for (const [contender, forward] of [eager, compiled].entries()) {
    const before = performance.now();
    await forward(input).data();
    samples[contender].push(performance.now() - before);
  }
}
const [eagerMs, compiledMs] = samples.map((times) => times.toSorted((a, b) => a - b)[times.length / 2]);
console.log(`Eager:    ${eagerMs.toFixed(2)} ms`);
console.log(`Compiled: ${compiledMs.toFixed(2)} ms, ${(eagerMs / compiledMs).toFixed(2)}x as fast`);
console.log(`Largest difference: ${compiled(input).sub(eager(input)).abs().amax().item()}`);
