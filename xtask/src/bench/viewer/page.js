// Runs in the viewer's page, and times it by the attributes of its body and its canvas.

/** @param {number} ms @returns {Promise<void>} */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @returns {HTMLCanvasElement | null} */
const timeline = () => document.querySelector(".timeline canvas");

/** @param {number[]} values @param {number} share @returns {number} */
const quantile = (values, share) => [...values].sort((a, b) => a - b)[Math.floor(share * (values.length - 1))];

/** @param {number[]} values @returns {number} */
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

/**
 * Calls `listener` after each frame of the page, with the time that it took the page's thread:
 * the page's own work, and the browser's layout and painting.
 * @param {(ms: number) => void} listener
 */
function onFrames(listener) {
  const request = requestAnimationFrame.bind(window);
  window.requestAnimationFrame = (callback) =>
    request((time) => {
      const start = performance.now();
      callback(time);
      // A message is handled only once the frame is done.
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => listener(performance.now() - start);
      port2.postMessage(0);
    });
}

/** Leaves in `window.loading` a promise of the times that the next file takes. */
async function watchLoading() {
  await sleep(1000);
  /** @type {Promise<{firstPictureMs: number, drawnMs: number}>} */
  const loading = new Promise((resolve, reject) => {
    let [chosen, firstPictureMs] = [0, 0];
    addEventListener("change", () => (chosen = performance.now()), { capture: true, once: true });
    onFrames(() => {
      const ms = performance.now() - chosen;
      firstPictureMs ||= timeline()?.dataset.paintedUntil ? ms : 0;
      if (document.body.dataset.state === "ready") resolve({ firstPictureMs, drawnMs: ms });
      if (document.body.dataset.state === "error") reject(new Error(document.body.innerText));
    });
  });
  Object.assign(window, { loading });
}

/**
 * Zooms in to a sixteen-thousandth of the recording and out again, and pans at every step.
 * @returns {Promise<{meanFrameMs: number, p95FrameMs: number, p95ExactMs: number}>}
 */
async function panAndZoom() {
  const canvas = /** @type {HTMLCanvasElement} */ (timeline());
  const { left, top, width } = canvas.getBoundingClientRect();
  // A recording may have opened on a finding. These keys show all of it.
  for (const key of ["Escape", "f"]) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  await sleep(500);
  /** @type {[number[], number[]]} */
  const [framesMs, exactMs] = [[], []];
  let whenExact = () => {};
  onFrames((ms) => {
    framesMs.push(ms);
    if (canvas.dataset.exact === "true") whenExact();
  });
  /** @param {WheelEventInit} turn */
  const wheel = async (turn) => {
    const [start, at] = [performance.now(), { clientX: left + 0.4 * width, clientY: top + 100 }];
    canvas.dispatchEvent(new WheelEvent("wheel", { ...at, ...turn, bubbles: true, cancelable: true }));
    await new Promise((resolve) => (whenExact = () => resolve(0)));
    exactMs.push(performance.now() - start);
  };
  for (const deltaY of [-35, 35]) {
    for (let step = 0; step < 28; step++) {
      await wheel({ deltaY, ctrlKey: true });
      for (const deltaX of [150, 150, -200]) await wheel({ deltaX });
    }
  }
  return { meanFrameMs: mean(framesMs), p95FrameMs: quantile(framesMs, 0.95), p95ExactMs: quantile(exactMs, 0.95) };
}

/**
 * For each millisecond of a live recording, how long it took until a frame showed it.
 * @param {number} durationMs
 * @returns {Promise<{p95Ms: number, lastMs: number, eventsPerS: number}>}
 */
async function followLive(durationMs) {
  /** @type {number[]} */
  const delaysMs = [];
  const events = () => Number(document.body.dataset.events);
  const [start, eventsBefore] = [Date.now(), events()];
  let shown = start;
  onFrames(() => {
    const until = Number(timeline()?.dataset.paintedUntil);
    for (const now = Date.now(); shown < until; shown++) delaysMs.push(now - shown);
  });
  await sleep(durationMs);
  const now = Date.now();
  const lastMs = now - shown;
  // What has not been shown yet has waited at least this long.
  for (; shown < now; shown++) delaysMs.push(now - shown);
  return { p95Ms: quantile(delaysMs, 0.95), lastMs, eventsPerS: ((events() - eventsBefore) * 1000) / (now - start) };
}
