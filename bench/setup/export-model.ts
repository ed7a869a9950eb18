/** Exports a built-in model for the `tracefuse-export` contender. Arguments: the model's kind, its folder, the file. */
import { exportCompiled, type Tensor, zeros } from 'tracefuse';
import { loadEmbedder, loadImageClassifier } from 'tracefuse/models';

const [kind, folder, path] = process.argv.slice(2);

if (kind === 'text-encoder') {
  const { encoder } = (await loadEmbedder(folder)).module;
  const tokens = (...shape: number[]): Tensor[] => [0, 1, 2].map(() => zeros(shape, { dtype: 'int64' }));
  const forward = (ids: Tensor, mask: Tensor, types: Tensor): Tensor => encoder.forward(ids, mask, types);
  await exportCompiled(forward, [tokens(2, 8), tokens(3, 16)], path);
} else {
  // Its sizes are fixed, as they are for the `tracefuse` contender.
  const { module } = await loadImageClassifier(folder);
  await exportCompiled((pixels: Tensor) => module.forward(pixels), [[zeros([1, 3, 224, 224])]], path);
}
