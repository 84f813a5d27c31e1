// The part of wasm-bindgen's `viewer.js` that the loaders use.
declare const wasm_bindgen: {
  (options: { module_or_path: Response }): Promise<unknown>;
  initSync(options: { module: WebAssembly.Module }): unknown;
  start_page(files: File[]): void;
  start_worker(query: string): void;
};
