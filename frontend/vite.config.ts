import { existsSync, readdirSync } from "node:fs";
import { defineConfig } from "vite";

/** Each src/NAME/main.ts becomes NAME.js. */
const entries = readdirSync("src")
  .map((name) => [name, `src/${name}/main.ts`])
  .filter(([, path = ""]) => existsSync(path));

export default defineConfig({
  base: "./",
  build: {
    outDir: "../platform/coverslip_site/static/app",
    emptyOutDir: true,
    cssCodeSplit: false,
    modulePreload: false,
    chunkSizeWarningLimit: 800,
    rolldownOptions: {
      input: Object.fromEntries(entries),
      output: { entryFileNames: "[name].js", chunkFileNames: "[name]-[hash].js", assetFileNames: "[name][extname]" },
    },
  },
});
