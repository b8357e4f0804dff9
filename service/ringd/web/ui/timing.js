// Sleeping and throttling.

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Runs `work` for one call at a time, `rest` milliseconds apart. Of the calls that come meanwhile, the last wins. */
export function latestOnly(work, rest = 0) {
  let waiting = null;
  let busy = false;
  return async function call(...args) {
    waiting = args;
    if (busy) return;
    busy = true;
    waiting = null;
    try {
      await Promise.all([work(...args), sleep(rest)]);
    } finally {
      busy = false;
      if (waiting) call(...waiting);
    }
  };
}

/** Runs `draw` before the next frame, once however often it is asked for. */
export function oncePerFrame(draw) {
  let asked = false;
  return () => {
    if (asked) return;
    asked = true;
    requestAnimationFrame(() => {
      asked = false;
      draw();
    });
  };
}
