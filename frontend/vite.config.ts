import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  build: {
    outDir: "../platform/coverslip_site/static/app",
    emptyOutDir: true,
    cssCodeSplit: false,
    modulePreload: false,
    chunkSizeWarningLimit: 800,
    rolldownOptions: {
      input: { pages: "src/pages/main.ts", viewer: "src/viewer/main.ts" },
      output: { entryFileNames: "[name].js", chunkFileNames: "[name]-[hash].js", assetFileNames: "[name][extname]" },
    },
  },
});
