// Starts a worker. The engine is fetched and compiled once for all of them, so they also share the
// faster code that the browser makes of it while it runs.
let compiledEngine;
function startWorker() {
  const worker = new Worker("start-worker.js");
  compiledEngine ??= fetch("worker_bg.wasm").then(async (file) => {
    if (!file.ok) throw new Error("worker_bg.wasm is missing from the site");
    return WebAssembly.compile(await file.arrayBuffer());
  });
  compiledEngine.then(
    (module) => worker.postMessage({ module }),
    (cause) => {
      compiledEngine = undefined;
      worker.postMessage({ failure: cause.message });
    },
  );
  return worker;
}
