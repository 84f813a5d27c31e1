// Runs in the page of Perfetto UI.

/**
 * What its page offers to scripts, and the time at which a file was chosen.
 * @typedef {{iter(spec: object): {get(column: string): bigint}}} Rows
 * @type {Window & {
 *   waitForPerfettoIdle(ms: number): Promise<void>,
 *   ctx: {engine: {query(sql: string): Promise<Rows>}},
 *   chosen: number,
 * }}
 */
const perfetto = /** @type {any} */ (window);

/** Perfetto's own test of having no query or drawing left must hold this long. It is not counted. */
const IDLE_MS = 300;

/** @param {string} selector @returns {Promise<void>} */
async function appears(selector) {
  while (!document.querySelector(selector)) await new Promise((resolve) => setTimeout(resolve, 50));
}

async function watchPerfetto() {
  await appears("input.trace_file");
  await perfetto.waitForPerfettoIdle(1000);
  addEventListener("change", () => (perfetto.chosen = performance.now()), { capture: true, once: true });
}

/** @returns {Promise<number>} */
async function perfettoDrawnMs() {
  await appears(".pf-track, .pf-modal-dialog");
  const dialog = document.querySelector(".pf-modal-dialog");
  if (dialog) throw new Error(`Perfetto says: ${dialog.textContent}`);
  // It gives up waiting after a while.
  while (!(await perfetto.waitForPerfettoIdle(IDLE_MS).then(() => true, () => false)));
  return performance.now() - perfetto.chosen - IDLE_MS;
}

/** @param {string} table @returns {Promise<number>} */
async function perfettoRows(table) {
  return Number((await perfetto.ctx.engine.query(`select count(*) n from ${table}`)).iter({}).get("n"));
}
