// Runs examples' modules one after another, each in its page's folder, and sends the parent what each block printed.
import { pathToFileURL } from 'node:url';

let writes = [];
for (const stream of [process.stdout, process.stderr]) {
  stream.write = (text) => writes.push(String(text)) > 0;
}

const results = {};
for (const { name, file, folder } of JSON.parse(process.argv[2])) {
  const result = (results[name] = { blocks: [] });
  globalThis.startBlock = () => result.blocks.push((writes = []));
  process.chdir(folder);
  try {
    await import(pathToFileURL(file).href);
  } catch (error) {
    result.error = error?.stack ?? String(error);
  }
}
process.send(results, () => process.exit());
