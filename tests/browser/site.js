// The built book, served on this machine and opened in headless Chromium.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { basename, dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import serve from "serve-handler";

export const repository = fileURLToPath(new URL("../..", import.meta.url));
const built = `${repository}target/book`;

export const chapters = ["course", "manual"].flatMap((part) =>
  readdirSync(`${built}/${part}`)
    .filter((name) => name.endsWith(".html"))
    .map((name) => `${part}/${name}`),
);

export const SQLITE_WASM = `${repository}tests/browser/node_modules/@sqlite.org/sqlite-wasm/dist`;

/** Builds a book of these files, and calls `use` with its site. */
export async function withBook(settings, files, use, prepare = () => {}) {
  const folder = mkdtempSync(`${tmpdir()}/book-`);
  const all = { "book.toml": `[preprocessor.sqlite]\n${settings}\n`, "src/SUMMARY.md": "- [Chapter](chapter.md)", ...files };
  for (const [path, text] of Object.entries(all)) {
    mkdirSync(dirname(`${folder}/${path}`), { recursive: true });
    writeFileSync(`${folder}/${path}`, text);
  }
  prepare(folder);
  const program = process.env.MDBOOK_SQLITE ?? `${repository}target/release/mdbook-sqlite`;
  execFileSync(program, ["build"], { cwd: folder, env: { ...process.env, CI: "" }, stdio: "pipe" });
  const site = await openSite(`${folder}/book`);
  try {
    return await use(site);
  } finally {
    await site.close();
    rmSync(folder, { recursive: true });
  }
}

export async function openSite(root = built) {
  const server = createServer((request, response) =>
    serve(request, response, { public: root, cleanUrls: false }),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-quic"],
  });
  return {
    /** Calls `use` with the page, the errors that its console has shown, and what it has asked the CDN for. */
    async visit(path, { theme = "light", width = 1100, ...options }, use) {
      const context = await browser.newContext({
        viewport: { width, height: 800 },
        permissions: ["clipboard-read", "clipboard-write"],
        ...options,
      });
      await context.addInitScript((theme) => {
        localStorage.setItem("mdbook-theme", theme);
        window.print = () => {};
      }, theme);
      const fetched = [];
      // The npm package stands in for the CDN, so no request leaves this machine.
      await context.route(/^https:/, (route) => {
        fetched.push(route.request().url());
        return route.fulfill({ path: `${SQLITE_WASM}/${basename(fetched.at(-1))}`, headers: { "access-control-allow-origin": "*" } });
      });
      const page = await context.newPage();
      const errors = [];
      page.on("pageerror", (error) => errors.push(error.message));
      page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
      try {
        await page.goto(`http://127.0.0.1:${server.address().port}/${path}`);
        return await use(page, errors, fetched);
      } finally {
        await context.close();
      }
    },
    async close() {
      await browser.close();
      server.close();
    },
  };
}
