import { defineConfig } from "vitest/config";

export default defineConfig({
  // The same WebAssembly, with the loader that reads it from a file.
  resolve: { alias: { "onnxruntime-web/wasm": "onnxruntime-web" } },
  test: {
    include: ["tests/*.test.ts"],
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
