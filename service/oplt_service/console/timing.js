// When calls are made: again and again, or only for the latest of several wishes.

/** Runs `task` now and after each pause, while the tab is in view and until `signal` ends. */
export async function poll(task, milliseconds, signal) {
  do {
    await task();
    do await pause(milliseconds);
    while (document.hidden && !signal.aborted);
  } while (!signal.aborted);
}

/**
 * Wraps `task(signal)` so that each call ends the one before: a slow reply never overwrites a
 * newer one. The wrapper takes a delay, for calls made on each keystroke.
 */
export function latest(task, signal) {
  let running;
  signal.addEventListener("abort", () => running?.abort());
  return async (delay = 0) => {
    running?.abort();
    const own = (running = new AbortController()).signal;
    if (delay) await pause(delay);
    if (!own.aborted && !signal.aborted) await task(own);
  };
}

export const TYPING = 120;

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
