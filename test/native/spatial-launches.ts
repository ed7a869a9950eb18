// A well-formed launch of each kernel over images, for tests to damage.
import { enums } from '../../lib/program/abi.js';
import type { Engine } from '../../lib/runtime/addon.js';
import { dense, launchOf, smallSizes } from './launches.js';
import type { Launch, Pick } from './launches.js';

/** Nothing for any other kernel. */
export function spatialLaunch({ panelWidth }: Engine, kernel: string, pick: Pick): Launch | undefined {
  const some = (): number => pick([1, 2, 3, 5]);
  const [batch, height, width, rows, columns] = [pick([0, 1, 2]), some(), some(), some(), some()];
  const channels = pick(smallSizes) || 1;
  const pair = (choices: number[]): number[] => [pick(choices), pick(choices)];
  const [taps, stride, padding, dilation] = [pair([1, 2, 3]), pair([1, 2]), pair([0, 1]), pair([1, 2])];
  const window = { taps, stride, padding, dilation };
  const flag = (): boolean => pick([false, true]);
  switch (kernel) {
    case 'convolution': {
      if (pick([false, false, true])) {
        const outputs = pick(smallSizes);
        const [image, output] = [
          dense('float32', batch, height + 6, width + 6, channels),
          dense('float32', batch, rows + 6, columns + 6, outputs),
        ];
        const weight = dense('float32', Math.ceil(outputs / panelWidth), 9 * channels, panelWidth);
        const sizes = { outputs, groups: 1, rows: rows + 6, columns: columns + 6 };
        const threeByThree = { taps: [3, 3], stride: [1, 1], padding, dilation: [1, 1] };
        const flags = { winograd: true, packed: true, transposed: flag() };
        return launchOf(kernel, { image, weight, output, ...sizes, ...threeByThree, ...flags });
      }
      const [groups, perGroup] = pick([pair([1, 2, 3]), [1, channels], [channels, 1]]);
      const [outputs, depth] = [groups * pick([1, 1, 17]), perGroup * taps[0] * taps[1]];
      const [dtype, packed] = [pick(['float32', 'float64', 'int64'] as const), flag()];
      const packs = packed && dtype === 'float32';
      const weight = packs
        ? dense(pick(['float32', 'float16'] as const), Math.ceil(outputs / panelWidth), depth, panelWidth)
        : dense(dtype, depth, outputs);
      const image = dense(dtype, batch, height, width, groups * perGroup);
      const output = dense(dtype, batch, rows, columns, outputs);
      const flags = { winograd: false, packed: packs, transposed: flag() };
      return launchOf(kernel, { image, weight, output, outputs, groups, rows, columns, ...window, ...flags });
    }
    case 'pool': {
      const dtype = pick(['float32', 'float64', 'int64'] as const);
      return launchOf(kernel, {
        input: dense(dtype, batch, height, width, channels),
        output: dense(dtype, batch, rows, columns, channels),
        kind: pick(enums.Pooling),
        ...window,
      });
    }
    case 'resize': {
      const dtype = pick(['float32', 'float64', 'uint8'] as const);
      return launchOf(kernel, {
        input: dense(dtype, batch, width, channels),
        output: dense(dtype, batch, columns, channels),
        cubic: flag(),
        alignCorners: flag(),
        antialias: flag(),
        factor: pick([0, 0.5, 2]),
      });
    }
    default:
      return undefined;
  }
}
