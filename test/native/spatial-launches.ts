// A well-formed launch of each kernel over images, for tests to damage.
import type { Engine } from '../../lib/runtime/addon.js';
import { dense, smallSizes } from './launches.js';
import type { Launch, Pick } from './launches.js';

/** Nothing for any other kernel. */
export function spatialLaunch({ panelWidth }: Engine, kernel: string, pick: Pick): Launch | undefined {
  const some = (): number => pick([1, 2, 3, 5]);
  const [batch, height, width, rows, columns] = [pick([0, 1, 2]), some(), some(), some(), some()];
  const channels = pick(smallSizes) || 1;
  const pair = (choices: number[]): number[] => [pick(choices), pick(choices)];
  const [taps, strides, padding, dilation] = [pair([1, 2, 3]), pair([1, 2]), pair([0, 1]), pair([1, 2])];
  const window = [...taps, ...strides, ...padding, ...dilation];
  switch (kernel) {
    case 'convolution': {
      if (pick([false, false, true])) {
        const outputs = pick(smallSizes);
        const [image, output] = [
          dense('float32', batch, height + 6, width + 6, channels),
          dense('float32', batch, rows + 6, columns + 6, outputs),
        ];
        const winograd = [-1, 1, outputs, 1, rows + 6, columns + 6, 3, 3, 1, 1, ...padding, 1, 1, pick([0, 1])];
        const weight = dense('float32', Math.ceil(outputs / panelWidth), 9 * channels, panelWidth);
        return { operands: [image, weight, output], sizes: winograd, scalars: [] };
      }
      const [groups, perGroup] = pick([pair([1, 2, 3]), [1, channels], [channels, 1]]);
      const [outputs, depth] = [groups * pick([1, 1, 17]), perGroup * taps[0] * taps[1]];
      const [dtype, packed] = [pick(['float32', 'float64', 'int64'] as const), pick([0, 1])];
      const packs = packed === 1 && dtype === 'float32';
      const weight = packs
        ? dense(pick(['float32', 'float16'] as const), Math.ceil(outputs / panelWidth), depth, panelWidth)
        : dense(dtype, depth, outputs);
      return {
        operands: [
          dense(dtype, batch, height, width, groups * perGroup),
          weight,
          dense(dtype, batch, rows, columns, outputs),
        ],
        sizes: [0, Number(packs), outputs, groups, rows, columns, ...window, pick([0, 1])],
        scalars: [],
      };
    }
    case 'pool': {
      const dtype = pick(['float32', 'float64', 'int64'] as const);
      return {
        operands: [dense(dtype, batch, height, width, channels), dense(dtype, batch, rows, columns, channels)],
        sizes: [pick([0, 1, 2, 3]), ...window],
        scalars: [],
      };
    }
    case 'resize': {
      const dtype = pick(['float32', 'float64', 'uint8'] as const);
      return {
        operands: [dense(dtype, batch, width, channels), dense(dtype, batch, columns, channels)],
        sizes: [pick([0, 1]), pick([0, 1]), pick([0, 1])],
        scalars: [pick([0, 0.5, 2])],
      };
    }
    default:
      return undefined;
  }
}
