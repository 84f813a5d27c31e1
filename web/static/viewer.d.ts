// The part of wasm-bindgen's `viewer.js` that the loaders use.
export default function init(): Promise<unknown>;
export function initSync(options: { module: WebAssembly.Module }): unknown;
export function start_page(): void;
export function start_worker(query: string): void;
