import { printScoreKernel, printScoreLoops } from '../../codegen/cpp-scores.js';
import { Parameters } from '../../codegen/parameters.js';
import { tiledAttention } from '../../ops/tiled-attention.js';
import type { TiledAttrs } from '../../ops/tiled-attention.js';
import { coreArguments } from '../../program/arguments.js';
import { attentionPlace, keyCount, planAttention } from '../attention.js';
import type { PlannedAttention } from '../attention.js';
import { cpuRule } from './planner.js';
import type { CpuPlanner, CpuRule } from './planner.js';
import { stepsOf } from './score-steps.js';
import type { StepTables } from './score-steps.js';

function addGenerated(planner: CpuPlanner, { args, functions, effort }: PlannedAttention): void {
  const parameters = new Parameters();
  // The core takes the launch's first scalars.
  parameters.scalars.push(args.scale, args.fill);
  const loops = printScoreLoops(functions, parameters);
  const core = coreArguments({ core: 'attention', args: { ...args, captured: parameters.places } });
  planner.add({
    kernel: planner.addKernel({ body: printScoreKernel(loops, parameters, core), parameters, work: effort.work }),
    core: 'attention',
    operands: core.operands,
    sizes: [...core.sizes, ...parameters.sizes],
    scalars: parameters.scalars,
    ...effort,
  });
}

function addPrebuilt(planner: CpuPlanner, { args, functions, effort }: PlannedAttention): void {
  const tables: StepTables = { captured: [], numbers: [] };
  const [maskSteps, scoreSteps] = [stepsOf(functions.maskMod, tables), stepsOf(functions.scoreMod, tables)];
  planner.launch('attention', { ...args, ...tables, maskSteps, scoreSteps }, effort.work, effort.multiplyAdds);
}

export const attentionRules: readonly CpuRule[] = [
  cpuRule<TiledAttrs>(
    tiledAttention,
    (planner, node, output) => {
      const add = planner.generates && node.attrs.functions.length > 0 ? addGenerated : addPrebuilt;
      add(planner, planAttention(planner, node, output));
    },
    { place: attentionPlace, termsOf: keyCount },
  ),
];
