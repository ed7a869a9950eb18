/** The most dimensions that a tensor may have. */
export const maxRank = 16;

/** The largest buffer on Node 20, less the room for aligning it. */
export const maxTensorBytes = 2 ** 32 - 128;
