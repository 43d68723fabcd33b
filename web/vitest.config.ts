import { join } from "node:path";

import { defineConfig } from "vitest/config";

export default defineConfig({
  resolve: { alias: { "#platform": join(import.meta.dirname, "src/platform/node.ts") } },
  test: {
    include: ["tests/**/*.test.ts"],
    globalSetup: "tests/python.ts",
    setupFiles: "tests/setup.ts",
    // One process compiles the runtime once.
    isolate: false,
    maxWorkers: 1,
    testTimeout: 300_000,
    unstubGlobals: true,
    env: { TZ: "Pacific/Auckland" },
  },
});
