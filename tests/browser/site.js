// The built book, served on this machine and opened in headless Chromium.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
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

export async function openSite() {
  const server = createServer((request, response) =>
    serve(request, response, { public: built, cleanUrls: false }),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-quic"],
  });
  return {
    /** Calls `use` with the page, and with the errors that its console has shown so far. */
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
      const page = await context.newPage();
      const errors = [];
      page.on("pageerror", (error) => errors.push(error.message));
      page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
      try {
        await page.goto(`http://127.0.0.1:${server.address().port}/${path}`);
        return await use(page, errors);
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
