// A message is a request's bytes, then the files that it needs, as addresses or as File objects.
// The reply is bytes or, if the worker has failed, a text. One other message, from `script/workers.js`,
// brings the engine's code.
importScripts("worker.js");
let receiveCode;
const started = new Promise((resolve) => (receiveCode = resolve)).then(async ({ module, failure }) => {
  if (!module) throw new Error(failure);
  await wasm_bindgen({ module_or_path: module });
  return new wasm_bindgen.WorkerEngine();
});

async function read(source) {
  const file = source instanceof Blob ? source : await fetch(source);
  if (file.ok === false) throw new Error(`${source} is missing from the site`);
  return new Uint8Array(await file.arrayBuffer());
}

onmessage = async ({ data }) => {
  if (!Array.isArray(data)) return receiveCode(data);
  const [request, ...sources] = data;
  try {
    const engine = await started;
    const files = engine.continues(request) ? [] : await Promise.all(sources.map(read));
    postMessage(await engine.answer(request, files));
  } catch (error) {
    postMessage(String(error));
  }
};
