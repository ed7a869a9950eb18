/** False when the tests run on a GPU. */
export const onStandIns = process.env.STANDIN_CACHE !== undefined;

/** For tests that need the stand-ins' settings or checks. On a GPU they report a skip. */
export const describeOnStandIns = onStandIns ? describe : describe.skip;
