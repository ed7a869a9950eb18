/** Long work that yields wherever it may be paused, so that it can share the thread with the event loop. */
export type Steps<Result> = Generator<undefined, Result, undefined>;

export function runToEnd<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}
