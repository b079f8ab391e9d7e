export type RunInContext = <Result>(work: () => Promise<Result>) => Promise<Result>;

/**
 * Gives a way to run work, one piece at a time, in the async context of this very call. It needs no Node module,
 * since a promise's callback runs in the context in which it was added, whoever resolves the promise.
 */
export function captureContext(): RunInContext {
  let submit: (job: () => void) => void;
  function awaitJob(): void {
    void new Promise<() => void>((resolve) => (submit = resolve)).then((job) => {
      awaitJob();
      job();
    });
  }
  awaitJob();
  return (work) => new Promise((resolve) => submit(() => resolve(work())));
}
