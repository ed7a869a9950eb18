import { plus, times } from '../../ir/size.js';
import { constants } from '../../program/abi.js';
import { freshPlace } from '../../program/place.js';
import { fourierRules, workOf } from '../fourier.js';
import type { CpuPlanner } from './planner.js';

export const transformRules = fourierRules<CpuPlanner>((planner, rows) => {
  const shape = [times(plus(rows.length, 1), constants.fftWorkspace)];
  const workspace = freshPlace({ shape, dtype: rows.output.allocation.dtype });
  planner.launch('fourier', { ...rows, workspace }, workOf(rows));
});
