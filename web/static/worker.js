// Starts the worker. The page's first message is the wasm module, which it has compiled already.
import { initSync, start_worker } from "./viewer.js";

/** @param {MessageEvent<WebAssembly.Module>} event */
function start(event) {
  initSync({ module: event.data });
  start_worker(location.search);
}

addEventListener("message", start, { once: true });
// Only errors reach the page, and a trap in an async task is a rejection.
addEventListener("unhandledrejection", (event) => reportError(event.reason));
