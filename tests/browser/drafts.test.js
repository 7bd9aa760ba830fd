// The editor, and what the browser keeps of a learner's work.

import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { after, test } from "node:test";

import { blocksOf, fence, openBlock } from "./learner.js";
import { buildBook, openSite, withBook } from "./site.js";

const site = await openSite();
after(() => site.close());

const SETTINGS = "playground = true";
const LESSON = "course/01-queries.html";
const go = (page, path) => page.goto(new URL(`/${path}`, page.url()).href);

/** The SQL in each block's editor, or null where that is closed. */
const openTexts = async (page) => Promise.all((await blocksOf(page)).map(async (block) => ((await block.isOpen()) ? block.sql() : null)));

test("SQL outlasts a reload and a page turn, and Reset can be undone even then", () =>
  site.visit(LESSON, {}, async (page, errors, fetched) => {
    let block = await openBlock(page, 1);
    const original = await block.sql();
    await block.write("SELECT 'mine';");
    await go(page, "course/02-changes.html");
    await go(page, LESSON);
    block = (await blocksOf(page))[1];
    assert.deepEqual([await block.isOpen(), await block.sql()], [true, "SELECT 'mine';"]);
    await block.press("Reset");
    assert.equal(await block.sql(), original);
    await page.reload();
    block = (await blocksOf(page))[1];
    await block.press("Undo reset");
    await block.press("Close");
    await page.reload();
    assert.ok((await openTexts(page)).every((text) => text === null));
    assert.equal(await (await openBlock(page, 1)).sql(), "SELECT 'mine';");
    assert.deepEqual([errors, fetched], [[], []]);
  }));

test("no arrow key in a block with an open editor reaches mdBook", () =>
  site.visit("manual/playground.html", {}, async (page) => {
    const block = await openBlock(page);
    await block.run("SELECT 1");
    await page.evaluate(() => {
      window.reached = 0;
      // This listener stands where mdBook's does, and keeps the page from turning.
      document.body.addEventListener("keydown", (event) => (window.reached++, event.stopPropagation()));
    });
    for (const part of ["textarea", ".sqlite-criterion", ".sqlite-output td", ".sqlite-verdict strong", ".sqlite-result th"]) {
      await (await block.root.$(part)).click();
      await page.keyboard.press("ArrowRight");
    }
    assert.equal(await page.evaluate(() => window.reached), 0);
    await block.press("Close");
    await page.keyboard.press("ArrowRight");
    assert.equal(await page.evaluate(() => window.reached), 1);
  }));

test("the editor grows and shrinks with its text, wrapped lines included", () =>
  site.visit(LESSON, { width: 375 }, async (page) => {
    const block = await openBlock(page);
    const heightWith = async (sql) => {
      await block.write(sql);
      const [height, hidden] = await block.root.$eval("textarea", (input) => [input.clientHeight, input.scrollHeight - input.clientHeight]);
      assert.equal(hidden, 0);
      return height;
    };
    const least = await heightWith("SELECT 1;");
    assert.ok((await heightWith("SELECT 1;\n".repeat(40))) > 5 * least);
    assert.ok((await heightWith(`SELECT ${"name, ".repeat(99)}${"x".repeat(200)}`)) > 3 * least);
    assert.equal(await heightWith("SELECT 2;"), least);
  }));

test("identical blocks, chapters and books keep their work apart, and print.html shares its chapters'", () => {
  const twins = fence("", "SELECT 1;").repeat(2);
  const files = { "src/SUMMARY.md": "- [A](a.md)\n- [B](part/a.md)", "src/a.md": twins, "src/part/a.md": twins };
  return withBook(SETTINGS, files, (own, folder) =>
    own.visit("part/a.html", {}, async (page) => {
      cpSync(`${folder}/book`, `${folder}/copy`, { recursive: true });
      cpSync(`${folder}/copy`, `${folder}/book/other`, { recursive: true });
      await (await openBlock(page, 1)).write("mine");
      for (const [path, texts] of [
        ["a.html", [null, null]],
        ["other/part/a.html", [null, null]],
        ["print.html", [null, null, null, "mine"]],
        ["part/a.html", [null, "mine"]],
      ]) {
        await go(page, path);
        assert.deepEqual(await openTexts(page), texts, path);
      }
    }));
});

test("a solved exercise stays solved until its answer gives something else", () => {
  const chapter = (n, above = "") => ({ "src/chapter.md": fence("hide", `CREATE TABLE t AS SELECT ${n} AS n;`) + above + fence("exercise", "SELECT n FROM t;") });
  return withBook(SETTINGS, chapter(1), (own, folder) =>
    own.visit("chapter.html", {}, async (page) => {
      const reloaded = async (files) => {
        buildBook(folder, SETTINGS, files);
        await page.reload();
        const block = (await blocksOf(page)).at(-1);
        return [await block.sql(), await block.text(".sqlite-solved")];
      };
      const block = await openBlock(page);
      await block.run("SELECT 2");
      assert.equal(await block.text(".sqlite-solved"), "");
      await block.run("SELECT 1");
      await block.write("SELECT 3");
      assert.deepEqual(await reloaded(chapter(1)), ["SELECT 3", "Solved earlier, with different SQL"]);
      await (await openBlock(page)).write("SELECT 1");
      assert.deepEqual(await reloaded(chapter(1, `New prose.\n\n${fence("exercise", "SELECT 7;")}`)), ["SELECT 1", "✓ Solved"]);
      assert.deepEqual(await reloaded(chapter(2)), ["SELECT 1", ""]);
    }));
});

const REFUSALS = {
  refused: () => Object.defineProperty(window, "localStorage", { get() { throw new DOMException("refused", "SecurityError"); } }),
  full: () => {
    const { setItem } = Storage.prototype;
    Storage.prototype.setItem = function (key, value) {
      if (key.startsWith("mdbook-sqlite")) throw new DOMException("full", "QuotaExceededError");
      setItem.call(this, key, value);
    };
  },
};

for (const [name, beforeLoad] of Object.entries(REFUSALS)) {
  test(`where storage is ${name}, an exercise works, and says that nothing is kept`, () =>
    site.visit("manual/playground.html", { beforeLoad }, async (page) => {
      const block = await openBlock(page);
      assert.match(await block.run("VALUES (3), (2), (1)"), /^✓/);
      assert.match(await block.text(".sqlite-unsaved"), /copy your SQL before you leave/);
      await block.press("Reset");
      await block.press("Undo reset");
      assert.deepEqual([await block.sql(), await block.text(".sqlite-solved")], ["VALUES (3), (2), (1)", "✓ Solved"]);
    }));
}
