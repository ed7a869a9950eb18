import { contiguousLayout } from '../ir/layout.js';
import { formatScalar } from '../ir/print.js';
import { formatShape } from '../ir/shape.js';
import { identical } from '../ir/size.js';
import { getOrAdd } from '../support/collections.js';
import { cores, signatures } from './abi.js';
import { nameArguments } from './arguments.js';
import type { KernelName } from './arguments.js';
import { closesBlock, opensBlock } from './control.js';
import type { Allocation, Place } from './place.js';
import type { Launch, Program } from './program.js';

export function kernelNameOf({ kernel }: Launch): string {
  return typeof kernel === 'string' ? kernel : `kernel${kernel}`;
}

/** Inputs are `in0`, `in1` and so on, outputs `out0`, and what lies in the arena `t0`. The source is left out. */
export function printProgram({ guards, preparations, launches, outputs, updates = [] }: Program): string {
  const results = [...new Set(outputs.map(({ allocation }) => allocation).filter(({ input }) => input === undefined))];
  const temporaries = new Map<Allocation, string>();
  const nameOf = (allocation: Allocation): string => {
    const { input, packedFrom } = allocation;
    if (input !== undefined) return packedFrom ? `packed(in${input})` : `in${input}`;
    if (results.includes(allocation)) return `out${results.indexOf(allocation)}`;
    return getOrAdd(temporaries, allocation, () => `t${temporaries.size}`);
  };
  const formatPlace = ({ allocation, shape, strides, offset }: Place): string => {
    const isDense = contiguousLayout(shape).strides.every((stride, dim) => identical(stride, strides[dim]));
    const [from, by] = [offset === 0 ? '' : ` from ${String(offset)}`, isDense ? '' : ` by ${formatShape(strides)}`];
    return `${nameOf(allocation)}: ${allocation.dtype}${formatShape(shape)}${from}${by}`;
  };
  let depth = 0;
  const indented = (launch: Launch): string => {
    if (closesBlock(launch)) depth--;
    const indent = '  '.repeat(launch.control === 'otherwise' ? depth - 1 : depth);
    if (opensBlock(launch)) depth++;
    return indent + formatLaunch(launch);
  };
  const formatLaunch = (launch: Launch): string => {
    const { kernel, core, operands, sizes, scalars, grid, onlyIf, ops } = launch;
    const printed = {
      operands: operands.map(formatPlace),
      sizes: sizes.map(String),
      scalars: scalars.map(formatScalar),
    };
    const signature = core ? cores[core] : launch.control ? undefined : signatures[kernel as KernelName];
    const named = signature ? nameArguments(signature, printed) : [];
    const all = [...(core ? [`${core}(${named.join(', ')})`] : named), ...Object.values(printed).flat()];
    const blocks = grid ? `<<<${String(grid.blocks)}, ${grid.threads}>>>` : '';
    const condition = onlyIf === undefined ? '' : `if ${onlyIf.toString()} > 0: `;
    return `${condition}${kernelNameOf(launch)}${blocks}(${all.join(', ')})${ops ? `  # ${ops.join(' ')}` : ''}`;
  };

  return [
    ...guards.map(({ size, test }) => `guard ${size.key} ${test === 'zero' ? '=' : '>'} 0`),
    ...preparations.map(
      ({ program, inputs }) =>
        `prepare from ${inputs.map((input) => `in${input}`).join(', ')} with ${program.launches.map(kernelNameOf).join(', ')}`,
    ),
    ...launches.map(indented),
    ...updates.map(({ copy }) => `update ${copy.operands.map(({ allocation }) => nameOf(allocation)).join(' as ')}`),
    `return ${outputs.map(formatPlace).join(', ')}`,
  ].join('\n');
}
