// Calls `receive` with the files of a drop, those in its folders too, and stops at one more than `most`.
// Hidden files are left out. A drop of text or of a link is ignored.
async function droppedFiles({ dataTransfer }, most, receive) {
  // A transfer can be read only until the first wait.
  const items = [...dataTransfer.items].filter((item) => item.kind === "file");
  const entries = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = [];
  const asked = (owner, method) => new Promise((resolve, reject) => owner[method](resolve, reject));
  async function enter(folder) {
    const reader = folder.createReader();
    for (let some; (some = await asked(reader, "readEntries")).length; ) {
      for (const entry of some.filter((entry) => !entry.name.startsWith("."))) {
        if (found.length > most) return;
        if (entry.isDirectory) await enter(entry);
        else found.push(await asked(entry, "file"));
      }
    }
  }
  for (const [entry, file] of entries) {
    if (entry?.isDirectory) await enter(entry);
    else found.push(file);
  }
  if (items.length) receive(found);
}
