// Starts the page. All else is in the wasm module.
import init, { start_page } from "./viewer.js";

try {
  await init();
  start_page();
} catch (error) {
  document.body.dataset.state = "error";
  document.body.textContent = `The viewer could not start: ${error}. Reload the page, in a current browser.`;
}
