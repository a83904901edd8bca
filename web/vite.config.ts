import { readFileSync } from "node:fs";
import { defineConfig, type Plugin } from "vite";

/** The bundler lists the licences of scripts only. */
const fontLicence: Plugin = {
  name: "font-licence",
  generateBundle() {
    const source = readFileSync("node_modules/@fontsource-variable/inter/LICENSE", "utf8");
    this.emitFile({ type: "asset", fileName: "licence-inter.txt", source });
  },
};

export default defineConfig({
  plugins: [fontLicence],
  build: {
    // The first versions with light-dark() and popovers.
    target: ["chrome123", "firefox125", "safari17.5"],
    license: { fileName: "licences.txt" },
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    // Libraries mark their modules for React on servers, which means nothing here.
    rolldownOptions: { onwarn: (warning, warn) => warning.code !== "MODULE_LEVEL_DIRECTIVE" && warn(warning) },
  },
});
