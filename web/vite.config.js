import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";
import { usedStyles } from "./used-styles.js";

const server = process.env.ALLOT_URL ?? "http://127.0.0.1:8080";
const OPERATION_NAME = /^\s*(?:query|mutation|subscription) (\w+)/;

/**
 * Puts each operation's generated text where its `graphql()` call stands, so that it loads with its page. The generated
 * function looks it up in one table, which would put every page's operations into the first load, twice.
 */
function inlineOperations() {
  const texts = new Map();
  return {
    name: "inline-operations",
    apply: "build",
    enforce: "pre",
    buildStart() {
      const generated = readFileSync(new URL("src/gql/graphql.ts", import.meta.url), "utf8");
      for (const [, text] of generated.matchAll(/new TypedDocumentString\(`([^`]*)`/g)) {
        texts.set(OPERATION_NAME.exec(text)?.[1], text.replace(/\n\s*/g, " "));
      }
    },
    transform: {
      filter: { code: 'import { graphql } from "@/gql";' },
      handler(code) {
        return code.replace('import { graphql } from "@/gql";', "").replace(/\bgraphql\(`([^`]*)`\)/g, (_, source) => {
          const name = OPERATION_NAME.exec(source)?.[1];
          if (name) return JSON.stringify(texts.get(name) ?? this.error(`No text was generated for ${name}.`));
          if (/^\s*(query|mutation|subscription) /m.test(source)) this.error("Put an operation before its fragments.");
          return "undefined";
        });
      },
    },
  };
}

export default defineConfig(({ command }) => ({
  plugins: [inlineOperations(), react()],
  css: { postcss: { plugins: command === "build" ? [usedStyles] : [] } },
  resolve: { alias: { "@": fileURLToPath(new URL("src", import.meta.url)) } },
  // Nothing is inlined, since the content security policy allows only files of this origin.
  build: { outDir: "../allotment/console", emptyOutDir: true, assetsInlineLimit: 0, chunkSizeWarningLimit: 700 },
  server: {
    host: "127.0.0.1",
    proxy: { "^/(graphql|auth/|files/)": { target: server, ws: true } },
  },
}));
