import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["dist", "build"] },
  js.configs.recommended,
  { files: ["example/node.js"], languageOptions: { globals: { console: "readonly" } } },
  typescript.configs.recommended,
  {
    files: ["{src,page}/**/*.{ts,tsx}"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  {
    files: ["page/**/*.ts", "page/**/*.tsx"],
    rules: {
      "no-restricted-imports": ["error", { patterns: [{ group: ["**/src/**"], message: 'Import from "privsdk".' }] }],
      "no-restricted-syntax": ["error", { selector: "JSXText[value=/\\w/]", message: "Words go in page/strings." }],
    },
  },
);
