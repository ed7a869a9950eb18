import type { Pass } from './pass.js';

/** These see the traced ops. */
export const spatialPassesBeforeDecomposing: readonly Pass[] = [];

/** These see primitives and the ops that have prebuilt kernels. */
export const spatialPassesAfterDecomposing: readonly Pass[] = [];
