/** How a scatter or a running total takes in its next value. Only a scatter replaces, and it has no `logsumexp`. */
export const combinations = ['replace', 'sum', 'prod', 'max', 'min', 'logsumexp'] as const;

export type Combination = (typeof combinations)[number];
