/** The file that `npm pack` makes of the built library, in an app of its own. */

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

import { expect, onTestFinished, test } from "vitest";

import manifest from "../package.json" with { type: "json" };
import { Extractor, Measures } from "../src/index.js";
import { bundled, floats, readText } from "./files.js";

const WEB = join(import.meta.dirname, "..");

test("the packed library carries its models, and the manual's example runs in Node and then exits", async () => {
  const app = mkdtempSync(join(tmpdir(), "privsdk-"));
  onTestFinished(() => rmSync(app, { recursive: true }));
  const run = (program: string, ...words: string[]) =>
    execFileSync(program, words, { cwd: app, encoding: "utf8", timeout: 120_000 }).trim();
  mkdirSync(join(app, "node_modules/privsdk"), { recursive: true });
  run("tar", "-xzf", run("npm", "pack", "--silent", WEB), "--strip-components=1", "-C", "node_modules/privsdk");
  // In place of an install, which would need the registry. The app gets only what the package declares.
  for (const name of Object.keys(manifest.dependencies)) {
    mkdirSync(dirname(join(app, "node_modules", name)), { recursive: true });
    symlinkSync(join(WEB, "node_modules", name), join(app, "node_modules", name));
  }
  const samples = floats("hello");
  copyFileSync(join(WEB, "example/node.js"), join(app, "main.mjs"));
  writeFileSync(join(app, "speech.f32"), samples);

  const names = JSON.parse(readText("sdk/privsdk/models/names.json")) as { default: string };
  const extractor = await Extractor.load(join(WEB, "../sdk/privsdk/models", names.default));
  const { vectors } = await extractor.extract(samples, 16_000);
  const { values } = await (await Measures.load(bundled("measures-2"))).measure(samples, 16_000);
  expect(vectors.length).toBeGreaterThan(5);
  expect(run(process.execPath, "main.mjs")).toBe(`${vectors.length} ${values.pitch}`);
});

test.each(["node.js", "gateway.ts"])("the manual shows example/%s as it is", (file) => {
  expect(readText("docs/reference/web.md")).toContain(readText(`web/example/${file}`));
});
