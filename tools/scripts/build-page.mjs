// Bundles the operator's page into dist/control-plane/page, in place of the sources that were copied there.
import { buildSync } from "esbuild";
import { readFileSync, rmSync } from "node:fs";

const { formFields } = await import("../../dist/control-plane/form-fields.js");

const source = "control-plane/page";
const outdir = `dist/${source}`;

rmSync(outdir, { recursive: true, force: true });
buildSync({
  entryPoints: ["main.tsx", "main.css", "index.html", "icon.svg"].map((file) => `${source}/${file}`),
  outdir,
  loader: { ".html": "copy", ".svg": "copy" },
  define: { FORM_FIELDS: JSON.stringify(formFields()) },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  footer: { js: `/* Includes Preact.\n\n${readFileSync("node_modules/preact/LICENSE", "utf8")}*/` },
});
