import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const CORE = here("node_modules/@mantine/core/esm/index.mjs");
const IMPORTERS = ["src", "node_modules/@mantine/charts/esm", "node_modules/@mantine/notifications/esm"].map(here);
const IMPORT = /^import (?:(?:\{([^}]*)\}|[^";]*) from )?"([^"]+)"/gm;
const CLASS = /\bm_[0-9a-f]+\b/g;

const read = (path) => readFileSync(path, "utf8");

function importsOf(path) {
  return [...read(path).matchAll(IMPORT)].map(([, names = "", from]) => ({
    names: names.split(",").map((name) => name.trim().split(" ")[0]),
    from,
  }));
}

/** The classes of the components that the console imports, and of all that those import. */
function usedClasses() {
  const sources = IMPORTERS.flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((name) => join(folder, name)),
  ).filter((path) => /\.(tsx?|mjs)$/.test(path));
  const wanted = new Set(
    sources.flatMap(importsOf).flatMap(({ names, from }) => (from === "@mantine/core" ? names : [])),
  );
  wanted.delete("");
  const entries = importsOf(CORE).filter(({ names }) => names.some((name) => wanted.has(name)));
  const files = new Set();
  const follow = (path, imports) => {
    for (const { from } of imports) if (from.startsWith(".")) files.add(join(dirname(path), from));
  };
  follow(CORE, entries);
  for (const path of files) follow(path, importsOf(path));
  const classes = new Set([...files].flatMap((path) => read(path).match(CLASS) ?? []));
  if (classes.size === 0) throw new Error("Found no class of Mantine's. Has the layout of its package changed?");
  return classes;
}

/** A PostCSS plugin. Mantine's one style sheet is in the first load, and most of it is for components that no page has. */
export const usedStyles = {
  postcssPlugin: "used-styles",
  Once(sheet) {
    if (!sheet.source?.input.file?.endsWith("@mantine/core/styles.css")) return;
    const used = usedClasses();
    const isUnused = (selector) => !selector.includes(":not(.m_") && selector.match(CLASS)?.every((c) => !used.has(c));
    sheet.walkRules((rule) => {
      if (rule.selectors.every(isUnused)) rule.remove();
    });
  },
};
