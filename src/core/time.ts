/** Undoes a timer or a listener. Calling it twice is harmless. */
export type Stop = () => void;

/** `setTimeout` fires at once if it is given more than this. */
const LONGEST_TIMER = 2 ** 31 - 1;

export const now = (): number => performance.now();

/** Calls back after a wait of any length; never, if it is infinite. */
export function after(wait: number, callback: () => void): Stop {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const arm = (left: number) => {
    timer =
      left > LONGEST_TIMER
        ? setTimeout(arm, LONGEST_TIMER, left - LONGEST_TIMER)
        : setTimeout(callback, Math.ceil(left));
  };
  if (wait < Infinity) arm(wait);
  return () => {
    clearTimeout(timer);
  };
}
