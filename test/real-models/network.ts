/** The errors of a machine with no way out. Anything else, such as a refusal by the hub, fails the test. */
const noNetwork = /cannot be reached: .*(?:ENOTFOUND|EAI_AGAIN|ENETUNREACH|EHOSTUNREACH|ECONNREFUSED|nothing arrived)/;

/** Skips the test or suite if the model is not cached and there is no network. */
export async function orSkip<T>(context: Mocha.Context, loading: Promise<T>): Promise<T> {
  try {
    return await loading;
  } catch (error) {
    if (!(error instanceof Error) || !noNetwork.test(error.message)) throw error;
    console.warn(`Skipped: ${error.message}`);
    return context.skip();
  }
}
