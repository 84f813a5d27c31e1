// Starts the worker, whose script is `viewer.js` followed by this. The page's first message has the
// wasm module, which it has compiled already, and the query string of its URL.

/** @param {MessageEvent<[WebAssembly.Module, string]>} event */
function startWorker(event) {
  const [module, query] = event.data;
  wasm_bindgen.initSync({ module });
  wasm_bindgen.start_worker(query);
}

addEventListener("message", startWorker, { once: true });
// Only errors reach the page, and a trap in an async task is a rejection.
addEventListener("unhandledrejection", (event) => reportError(event.reason));
