import { keepChannelsLast } from './channels-last.js';
import { foldBatchNorm } from './fold-batch-norm.js';
import type { Pass } from './pass.js';
import { useWinograd } from './winograd.js';

/** These see the traced ops. */
export const spatialPassesBeforeDecomposing: readonly Pass[] = [foldBatchNorm];

/** These see primitives and the ops that have prebuilt kernels. */
export const spatialPassesAfterDecomposing: readonly Pass[] = [keepChannelsLast, useWinograd];
