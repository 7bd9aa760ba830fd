// The playground, on SQLite's own WebAssembly build.

import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { after, test } from "node:test";
import axe from "axe-core";

import { SQLITE_WASM, chapters, openSite, withBook } from "./site.js";

const site = await openSite();
after(() => site.close());

const press = (block, name) => block.getByRole("button", { name, exact: true }).click();

async function run(block, sql) {
  if (sql !== undefined) await block.locator("textarea").fill(sql);
  await block.locator("textarea").press("Control+Enter");
  await block.getByRole("button", { name: "Run", exact: true }).waitFor();
  return block.locator(".sqlite-status").innerText();
}

async function opened(page, selector) {
  const block = page.locator(selector).first();
  await block.locator(".sqlite-stamp button").press("Enter");
  return block;
}

/** The markup of the results under `root`, without those of our own commands. */
const results = (root) =>
  [...root.querySelectorAll(":scope > .sqlite-result:not(.sqlite-own + *), :scope > details > .sqlite-result")].map((result) =>
    result.innerHTML.replace(/>\s*\n\s*</g, "><").trim());

async function assertUneditedBlocksAgree(page) {
  await page.$$eval("details", (all) => all.forEach((details) => (details.open = true)));
  const blocks = await page.locator(".sqlite[data-sandbox]").all();
  for (const block of blocks) {
    const [shown, { sql, exercise }] = [await block.evaluate(results), JSON.parse(await block.getAttribute("data-sandbox"))];
    await block.locator(".sqlite-stamp button").click();
    assert.match(await run(block, exercise ? sql : undefined), exercise ? /✓/ : /Ran in your browser/);
    assert.deepEqual(await block.locator(".sqlite-buttons + div").evaluate(results), shown, sql);
  }
  return blocks.length;
}

for (const path of chapters.filter((path) => /^course\/0[1-6]/.test(path) && !path.includes("diagnosis"))) {
  test(`unedited, each block of ${path} gives what the page shows`, () =>
    site.visit(path, {}, async (page, errors) => {
      assert.ok((await assertUneditedBlocksAgree(page)) > 2);
      assert.deepEqual(errors, []);
    }));
}

test("nothing is fetched before Run; an endless query can be stopped; values stay text", () =>
  site.visit("course/01-queries.html", { width: 375, hasTouch: true }, async (page, errors, fetched) => {
    const block = await opened(page, ".sqlite[data-sandbox] >> nth=1");
    const text = await block.locator("textarea").inputValue();
    assert.deepEqual(fetched, []);
    await run(block, "DROP TABLE tool;");
    await block.locator("textarea").fill("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n;");
    await press(block, "Run");
    await press(block, "Stop");
    await run(block, "SELECT '<img src=x onerror=alert(1)>' AS \"<b>\", count(*) FROM tool;");
    assert.deepEqual(await block.locator(".sqlite-editor td").allInnerTexts(), ["<img src=x onerror=alert(1)>", "6"]);
    assert.equal(fetched.length, 2);
    await page.evaluate(axe.source);
    assert.deepEqual((await page.evaluate(() => axe.run(".sqlite-editor"))).violations, []);
    assert.ok(await page.$eval("html", (all) => all.scrollWidth <= all.clientWidth));
    await press(block, "Reset");
    assert.equal(await block.locator("textarea").inputValue(), text);
    assert.deepEqual(errors, []);
  }));

test("a copy of SQLite that fails its hash is not run, and the page is unharmed", () =>
  site.visit("course/01-queries.html", {}, async (page) => {
    await page.route("**/sqlite3.wasm", (route) => route.fulfill({ body: "other", headers: { "access-control-allow-origin": "*" } }));
    const block = await opened(page, ".sqlite[data-sandbox]");
    assert.match(await run(block), /SQLite could not be loaded/);
    await press(block, "Close");
    assert.ok(await block.locator("table").isVisible());
  }));

test("a book's own copy of SQLite judges exercises, and runs only what repeats", () => {
  const block = (options, sql) => `\`\`\`sql-run ${options}\n${sql}\n\`\`\`\n\n`;
  const odd = "SELECT NULL, '' AS ' a', ' b  c ', char(9, 10, 13, 160, 8238, 1), x'', x'00ff', 1e100, 9223372036854775807, hex(zeroblob(300)), zeroblob(70);";
  const chapter = [
    block("hide", "CREATE TABLE t(n, tag);\nINSERT INTO t VALUES (1, 'a'), (1, 'b'), (2, 'c');\n.nullvalue none"),
    block("exercise", "SELECT n, tag FROM t ORDER BY n;"),
    block("exercise", "SELECT n FROM (SELECT n FROM t ORDER BY n);"),
    block("rows=1", `${odd}\nSELECT * FROM t;\nSELECT 1 WHERE 0;`),
    block("", "BEGIN;\nDELETE FROM t;"),
    block("", "SELECT count(*) FROM t;\nROLLBACK;"),
    ...["SELECT random();", "SELECT date('now');", "SELECT * FROM generate_series(1, 2);", ".tables", "PRAGMA journal_mode;"].map((sql) => block("", sql)),
  ];
  const prepare = (folder) => cpSync(SQLITE_WASM, `${folder}/src/wasm`, { recursive: true });
  const files = { "src/SUMMARY.md": "- [C](part/chapter.md)", "src/part/chapter.md": chapter.join("") };
  return withBook("playground = 'wasm'", files, (own) =>
    own.visit("part/chapter.html", {}, async (page, errors, fetched) => {
      assert.equal(await page.locator("script[data-image]").count(), 1);
      assert.equal(await assertUneditedBlocksAgree(page), 5);
      const [ordered, unordered] = await page.locator(".sqlite[data-sandbox]").all();
      assert.match(await run(ordered, "SELECT n * 1.0, tag FROM t ORDER BY n, tag DESC"), /✓/);
      assert.match(await run(ordered, "SELECT * FROM t ORDER BY n DESC"), /another order/);
      assert.match(await run(unordered, "SELECT n FROM t ORDER BY n DESC"), /✓/);
      assert.match(await run(unordered, "SELECT DISTINCT n FROM t UNION SELECT 9"), /Missing from yours\s+n\s+1\s+Not in the answer\s+n\s+9/);
      assert.match(await run(unordered, "SELECT * FROM t"), /Columns in your result: 2/);
      assert.deepEqual([errors, fetched], [[], []]);
    }), prepare);
});
