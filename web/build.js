// Bundles the app into the Python package, where the server finds it.
import { writeFileSync } from "node:fs";
import { build } from "esbuild";
import { homeIcon } from "./home-icon.js";

const outdir = "../src/crewroom/server/static";

await build({
  entryPoints: [
    { in: "src/main.tsx", out: "app" },
    { in: "public/index.html", out: "index" },
    { in: "public/icon.svg", out: "icon" },
    { in: "public/app.webmanifest", out: "app" },
  ],
  outdir,
  loader: { ".html": "copy", ".svg": "copy", ".webmanifest": "copy" },
  bundle: true,
  splitting: true,
  chunkNames: "[name]",
  minify: true,
  format: "esm",
  target: "es2022",
  logLevel: "warning",
});
for (const size of [192, 512]) writeFileSync(`${outdir}/icon-${size}.png`, homeIcon(size));
