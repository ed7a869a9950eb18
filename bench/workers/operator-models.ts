/** Small programs that each lean on one op. operator_models.py has the same ones, and makes their tensors. */
import { join } from 'node:path';
import { hannWindow, loadSafetensors, type Tensor, zerosLike } from 'tracefuse';

type Tensors = Record<string, Tensor>;
type Forward = (x: Tensor) => Tensor;

function logMel({ filters }: Tensors, nFft: number, hopLength: number): Forward {
  const window = hannWindow(nFft);
  return (x) => filters.matmul(x.stft(nFft, { hopLength, window }).square().sum(-1)).clamp({ min: 1e-10 }).log10();
}

function graphStep({ sources, targets, strengths, weight }: Tensors): Forward {
  return (x) =>
    zerosLike(x).indexAdd(0, targets, x.indexSelect(0, sources).mul(strengths)).add(x).linear(weight).relu();
}

function hammingSearch({ table }: Tensors): Forward {
  const words = table.bitcast('int32');
  return (x) => words.bitwiseXor(x.bitcast('int32')).popcount().sum(1).topk(10, { largest: false }).values.float();
}

function floatSearch({ table }: Tensors): Forward {
  return (x) => table.matmul(x).topk(10).values;
}

function loader(make: (tensors: Tensors) => Forward) {
  return async (folder: string): Promise<{ inputNames: string[]; forward: Forward }> => ({
    inputNames: ['x'],
    forward: make(await loadSafetensors(join(folder, 'model.safetensors'))),
  });
}

export const operatorLoaders = {
  'log-mel-400': loader((tensors) => logMel(tensors, 400, 160)),
  'log-mel-2048': loader((tensors) => logMel(tensors, 2048, 512)),
  'graph-step': loader(graphStep),
  'hamming-search': loader(hammingSearch),
  'float-search': loader(floatSearch),
};
