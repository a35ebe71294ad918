// Bundles the app into the Python package, where the server finds it.
import { build } from "esbuild";

await build({
  entryPoints: [
    { in: "src/main.tsx", out: "app" },
    { in: "public/index.html", out: "index" },
    { in: "public/icon.svg", out: "icon" },
  ],
  outdir: "../src/crewroom/server/static",
  loader: { ".html": "copy", ".svg": "copy" },
  bundle: true,
  splitting: true,
  chunkNames: "[name]",
  minify: true,
  format: "esm",
  target: "es2022",
  logLevel: "warning",
});
