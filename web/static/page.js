// Starts the page. All else is in the wasm module.
//
// The page keeps the files that it is made of. So it can start a worker, and export itself, after
// its server has ended.

/** @param {Element} element A `link` or a `script`. @returns {Promise<File>} */
async function fetchFile(element) {
  const url = element.getAttribute("href") ?? element.getAttribute("src") ?? "";
  const name = element.getAttribute("data-name") ?? url;
  const response = await fetch(url);
  if (!response.ok || !response.body) throw new Error(`${name} could not be fetched`);
  const isPacked = url.startsWith("data:application/gzip");
  const body = isPacked ? new Response(response.body.pipeThrough(new DecompressionStream("gzip"))) : response;
  return new File([await body.blob()], name);
}

async function startPage() {
  const files = await Promise.all([...document.head.querySelectorAll("link, script")].map(fetchFile));
  const wasm = files.find((file) => file.name === "viewer_bg.wasm");
  const headers = { "Content-Type": "application/wasm" };
  await wasm_bindgen({ module_or_path: new Response(wasm, { headers }) });
  wasm_bindgen.start_page(files);
}

startPage().catch((error) => {
  document.body.dataset.state = "error";
  document.body.textContent = `The viewer could not start: ${error}. Reload the page, in a current browser.`;
});
