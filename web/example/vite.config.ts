import { defineConfig } from "vite";

export default defineConfig({
  logLevel: "error",
  worker: { format: "es" },
  build: { outDir: "../build/example", emptyOutDir: true, reportCompressedSize: false },
});
