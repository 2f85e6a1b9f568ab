// node build.mjs NEO OUT: bundle one of Neo.mjs's examples for production, as its own scripts do
// for all of them at once, which takes minutes.

import fs from "node:fs";
import path from "node:path";
import webpack from "webpack";

const EXAMPLE = "examples/stateProvider/twoWay";
const [neo, out] = process.argv.slice(2);
const folder = path.join(out, "dist/production");

function bundle(name, entry, filename) {
  return {
    mode: "production",
    context: neo,
    entry: `./src/${entry}.mjs`,
    target: name === "main" ? "web" : "webworker",
    experiments: { outputModule: true },
    externals: name === "main" ? { "./DefaultConfig.mjs": "./DefaultConfig.mjs" } : {},
    externalsType: "module",
    performance: false,
    // Of the modules that Neo.mjs imports by a computed name, only those that this page asks for.
    plugins: [
      new webpack.ContextReplacementPlugin(/.*/, (context) => {
        if (context.request.endsWith("addon")) context.request = "./main/addon";
        context.include = /stateProvider\/twoWay\/app|main\/addon\/(DragDrop|Navigator|Stylesheet)/;
        context.exclude = undefined;
      }),
    ],
    output: {
      path: folder,
      filename,
      chunkFilename: `chunks/${name}/[id].js`,
      library: { type: "module" },
      publicPath: "auto",
    },
  };
}

function copy(from, to = from) {
  fs.cpSync(path.join(neo, from), path.join(folder, to));
}

fs.rmSync(out, { recursive: true, force: true });
copy("src/MicroLoader.mjs");
copy("src/DefaultConfig.mjs", "DefaultConfig.mjs");
copy(`${EXAMPLE}/index.html`);
const config = {
  appPath: `${EXAMPLE}/app.mjs`,
  basePath: "../../../../../",
  mainPath: "../main.js",
  workerBasePath: "../../../",
};
fs.writeFileSync(path.join(folder, EXAMPLE, "neo-config.json"), JSON.stringify(config));

const bundles = [
  bundle("main", "Main", "main.js"),
  ...["App", "Data", "VDom"].map((worker) => {
    const name = worker.toLowerCase();
    return bundle(name, `worker/${worker}`, `${name}worker.js`);
  }),
];
webpack(bundles, (error, stats) => {
  if (error || stats.hasErrors()) {
    console.error(error ?? stats.toString("errors-only"));
    process.exitCode = 1;
  }
});
