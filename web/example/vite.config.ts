import { defineConfig } from "vite";

export default defineConfig({
  publicDir: "../../sdk/privsdk/models",
  logLevel: "error",
  worker: { format: "es" },
  build: { outDir: "../build/example", emptyOutDir: true, reportCompressedSize: false },
});
