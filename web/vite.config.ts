/** Builds the participant's page into the server's package, from the compiled library in dist/. */

import { createHash } from "node:crypto";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { gzipSync } from "node:zlib";

import { defineConfig, type Plugin } from "vite";

import manifest from "./package.json" with { type: "json" };

const here = import.meta.dirname;
const output = join(here, "../server/privsdk_server/_web/page");

/** The licences of all that the page bundles. */
function notices(): string {
  const notice = (name: string) => {
    const folder = join(here, "node_modules", name);
    const { version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as Record<
      string,
      string
    >;
    const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|copying)/i.test(file));
    return [`${name} ${version}: ${license}`, ...texts.map((file) => readFileSync(join(folder, file), "utf8"))];
  };
  return [...Object.keys(manifest.dependencies), "preact"].flatMap(notice).join("\n\n");
}

/** Tells the service worker what to store, and compresses every file, since the server sends them as they are. */
function finish(): Plugin {
  return {
    name: "finish",
    writeBundle() {
      const list = () =>
        readdirSync(join(output, "join"), { recursive: true, withFileTypes: true })
          .filter((entry) => entry.isFile())
          .map((entry) => join(entry.parentPath, entry.name))
          .sort();
      const version = createHash("sha256");
      for (const path of [join(output, "join.html"), ...list()]) version.update(readFileSync(path));
      const files = ["join", ...list().map((path) => relative(output, path).replaceAll("\\", "/"))];
      const constants = `const FILES = ${JSON.stringify(files)};\nconst VERSION = "${version.digest("hex")}";\n`;
      writeFileSync(join(output, "join/offline.js"), constants + readFileSync(join(here, "page/offline.js"), "utf8"));
      writeFileSync(join(output, "join/licences.txt"), notices());
      for (const path of list()) {
        writeFileSync(`${path}.gz`, gzipSync(readFileSync(path)));
        rmSync(path);
      }
    },
  };
}

export default defineConfig({
  root: "page",
  // The server may be under any path.
  base: "./",
  logLevel: "warn",
  resolve: { alias: { privsdk: join(here, "dist/index.js") } },
  worker: { format: "es" },
  build: {
    outDir: output,
    emptyOutDir: true,
    assetsDir: "join/assets",
    // The content security policy allows no data: address.
    assetsInlineLimit: 0,
    target: ["chrome96", "firefox114", "safari16.4"],
    reportCompressedSize: false,
    rolldownOptions: { input: join(here, "page/join.html") },
  },
  plugins: [finish()],
});
