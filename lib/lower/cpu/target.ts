import type { Target } from '../target.js';
import { lowerEager } from './eager.js';
import { fuseScatters } from './fuse-scatters.js';
import { cpuKernels } from './kernels.js';
import { CpuPlanner } from './planner.js';
import { tablesAmong } from './tables.js';

export const cpuTarget: Target<CpuPlanner> = {
  kernels: cpuKernels,
  skippedPasses: [],
  passes: [],
  latePasses: [fuseScatters],
  plannerFor({ inputs, nodes }) {
    const tables = tablesAmong(inputs, nodes);
    return new CpuPlanner(
      ({ allocation: { constant, input = -1 } }) => constant === true && !tables.includes(input),
      true,
    );
  },
  lowerEager,
};
