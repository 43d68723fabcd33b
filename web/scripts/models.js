/** Copies the Python package's models into dist/models, with a module for each, so an app bundles only what it imports. */

import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const source = join(import.meta.dirname, "../../sdk/privsdk/models");
const output = join(import.meta.dirname, "../dist/models");

rmSync(output, { recursive: true, force: true });
for (const { name: id } of readdirSync(source, { withFileTypes: true }).filter((entry) => entry.isDirectory())) {
  const files = readdirSync(join(source, id));
  // The library has no voice check, and so no use for a speaker model.
  if (files.includes("voice.json")) continue;
  cpSync(join(source, id), join(output, id), { recursive: true });
  const addresses = files.map((file) => `  "${file}": new URL("./${id}/${file}", import.meta.url),\n`).join("");
  const text = `import { readAddress } from "../core/folder.js";
const files = {\n${addresses}};
export default (file) => readAddress(files[file].href);\n`;
  writeFileSync(join(output, `${id}.js`), text);
}
for (const [name, id] of Object.entries(JSON.parse(readFileSync(join(source, "names.json"), "utf8")))) {
  writeFileSync(join(output, `${name}.js`), `export { default } from "./${id}.js";\n`);
}
writeFileSync(
  join(output, "any.d.ts"),
  'declare const folder: import("../index.js").Folder;\nexport default folder;\n',
);
