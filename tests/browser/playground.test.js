// The playground, on SQLite's own WebAssembly build.

import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { after, test } from "node:test";
import axe from "axe-core";

import { blocksOf, fence, openBlock } from "./learner.js";
import { SQLITE_WASM, chapters, openSite, withBook } from "./site.js";

const site = await openSite();
after(() => site.close());

/** The markup of the results under `root`, without those of our own commands. */
const results = (root) =>
  [...root.querySelectorAll(":scope > .sqlite-result:not(.sqlite-own + *), :scope > details:not(.sqlite-version) > .sqlite-result")].map((result) =>
    result.innerHTML.replace(/>\s*\n\s*</g, "><").trim());

async function assertUneditedBlocksAgree(page) {
  await page.$$eval("details", (all) => all.forEach((details) => (details.open = true)));
  const blocks = await blocksOf(page);
  for (const block of blocks) {
    const [shown, { sql, exercise }] = [await block.root.evaluate(results), await block.sandbox()];
    await block.open();
    assert.match(await block.run(exercise ? sql : undefined), exercise ? /✓/ : /Ran in your browser/);
    assert.deepEqual(await block.root.$eval(".sqlite-output", results), shown, sql);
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

test("nothing is fetched before Run; each run starts afresh; values stay text", () =>
  site.visit("course/01-queries.html", { width: 375 }, async (page, errors, fetched) => {
    const block = await openBlock(page, 1);
    assert.deepEqual(fetched, []);
    await block.run("DROP TABLE tool;");
    await block.run("SELECT '<img src=x onerror=alert(1)>' AS \"<b>\", count(*) FROM tool;");
    assert.equal(await block.text(".sqlite-editor td"), "<img src=x onerror=alert(1)> 6");
    assert.equal(fetched.length, 2);
    await page.evaluate(axe.source);
    assert.deepEqual((await page.evaluate(() => axe.run(".sqlite-editor"))).violations, []);
    assert.ok(await page.$eval("html", (all) => all.scrollWidth <= all.clientWidth));
    assert.deepEqual(errors, []);
  }));

test("a book's own copy of SQLite is used, and runs only what repeats", () => {
  const odd = "SELECT NULL, '' AS ' a', ' b  c ', char(9, 10, 13, 160, 8238, 1), x'', x'00ff', 1e100, 9223372036854775807, hex(zeroblob(300)), zeroblob(70);";
  const chapter = [
    fence("hide", "CREATE TABLE t(n, tag);\nINSERT INTO t VALUES (1, 'a'), (1, 'b'), (2, 'c');\n.nullvalue none"),
    fence("exercise", "SELECT n, tag FROM t ORDER BY n;"),
    fence("exercise", "SELECT n FROM (SELECT n FROM t ORDER BY n);"),
    fence("rows=1", `${odd}\nSELECT * FROM t;\nSELECT 1 WHERE 0;`),
    fence("", "BEGIN;\nDELETE FROM t;"),
    fence("", "SELECT count(*) FROM t;\nROLLBACK;"),
    ...["SELECT random();", "SELECT date('now');", "SELECT * FROM generate_series(1, 2);", ".tables", "PRAGMA journal_mode;"].map((sql) => fence("", sql)),
  ];
  const prepare = (folder) => cpSync(SQLITE_WASM, `${folder}/src/wasm`, { recursive: true });
  const files = { "src/SUMMARY.md": "- [C](part/chapter.md)", "src/part/chapter.md": chapter.join("") };
  return withBook("playground = 'wasm'", files, (own) =>
    own.visit("part/chapter.html", {}, async (page, errors, fetched) => {
      assert.equal((await page.$$("script[data-image]")).length, 1);
      assert.equal(await assertUneditedBlocksAgree(page), 5);
      assert.deepEqual([errors, fetched], [[], []]);
    }), prepare);
});

test("a run that writes shows what it has changed, as `.diff` does", () => {
  const chapter = [
    fence("", "CREATE TABLE t(id INTEGER PRIMARY KEY, name);\nINSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');\n.diagram"),
    fence("", "UPDATE t SET name = NULL WHERE id = 1;\nDELETE FROM t WHERE id = 2;\nINSERT INTO t VALUES (4, '<b>');\n.diff t"),
  ];
  return withBook("playground = true", { "src/chapter.md": chapter.join("") }, (own) =>
    own.visit("chapter.html", {}, async (page, errors) => {
      const [drawn, diffed] = await blocksOf(page);
      const changes = async (block, sql) => (await block.run(sql), block.text(".sqlite-written"));
      assert.match(await changes(await drawn.open()), /the schema: \+ added TABLE t\(id, name\) .* in t: id name \+ added 1 a \+ added 2 b/);
      const shown = await diffed.text(".sqlite-changes td");
      await (await diffed.open()).run();
      assert.equal(shown, "1 a → NULL 2 b 4 <b>");
      assert.equal(await diffed.text(".sqlite-output td"), shown);
      const many = "WITH RECURSIVE n(i) AS (SELECT 5 UNION ALL SELECT i + 1 FROM n LIMIT 100000) INSERT INTO t SELECT i, i FROM n";
      for (const [sql, expected] of [
        ["SELECT 1", /^$/],
        ["DELETE FROM t WHERE 0", /^No table has changed\.$/],
        ["PRAGMA foreign_keys = ON", /^No table has changed\.$/],
        ["BEGIN; DELETE FROM t; ROLLBACK", /^Rows written: 3\. In the end, the tables are the same as before\.$/],
        ["ALTER TABLE t ADD size DEFAULT 7", /changed TABLE t\(id, name\) → TABLE t\(id, name, size\) .* changed 1 a NULL → 7/],
        ["CREATE TEMP TABLE u AS SELECT 1 AS n; DROP TABLE t", /removed TABLE t\(id, name\) \+ added TABLE temp\.u\(n\) .* added 1$/],
        ["CREATE VIRTUAL TABLE f USING fts5(body); INSERT INTO f VALUES ('x')", /schema: \+ added TABLE f\([^()]*\) What .* in f: body \+ added x$/],
        [many, /too large to list its changes\. Rows before: 3\. Rows now: 100003\.$/],
      ]) assert.match(await changes(diffed, sql), expected);
      assert.deepEqual(errors, []);
    }));
});

test("the playground speaks the book's language", () =>
  withBook("playground = true\n[book]\nlanguage = 'es'", { "src/chapter.md": fence("exercise", "SELECT 1;") }, (own) =>
    own.visit("chapter.html", {}, async (page) => {
      const block = await openBlock(page);
      assert.match(await block.run("SELECT '1' AS n"), /En la columna .n. tienes '1' \(TEXT\) donde la respuesta tiene 1/);
      assert.match(await block.text(".sqlite-criterion"), /en cualquier orden/);
    })));

for (const theme of ["light", "navy"]) {
  test(`axe finds nothing in an editor with changes and a verdict, which fits a phone: ${theme}`, () =>
    site.visit("course/02-changes.html", { theme, width: 375 }, async (page) => {
      const block = await openBlock(page, (await blocksOf(page)).length - 1);
      await page.evaluate(axe.source);
      for (const [sql, sign] of [["UPDATE part SET qty = 30 WHERE name = 'nut'", /^✓/], ["DELETE FROM part WHERE id = 1; CREATE TABLE extra(a)", /^✕/]]) {
        assert.match(await block.run(sql), sign);
        const { violations } = await page.evaluate(() => axe.run(".sqlite-editor, .sqlite-solved"));
        assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), []);
        assert.ok(await block.root.evaluate((root) => root.scrollWidth <= root.clientWidth));
      }
    }));
}
