// What a reader gets, in a real browser. Run `cargo run --release -- build` first.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import axe from "axe-core";

import { chapters, openSite, repository } from "./site.js";

const RACES = "course/05-transactions.html";
const site = await openSite();
after(() => site.close());

const unfold = (page) =>
  page.$$eval("main details", (all) => all.forEach((details) => (details.open = true)));

/** What each copy button under `selector` puts on the clipboard. */
async function copies(page, selector) {
  await unfold(page);
  const texts = [];
  for (const listing of await page.locator(`${selector} pre:has(.clip-button)`).all()) {
    await listing.hover();
    await listing.locator(".clip-button").click();
    texts.push(await page.evaluate(() => navigator.clipboard.readText()));
  }
  return texts;
}

/** The steps that a script takes on an empty database. */
function run(script) {
  const folder = mkdtempSync(`${tmpdir()}/copied-`);
  try {
    writeFileSync(`${folder}/copied.md`, `\`\`\`sql-run error\n${script}\nSELECT the_end;\n\`\`\`\n`);
    const json = execFileSync(`${repository}target/release/mdbook-sqlite`, ["run", "--format", "json", `${folder}/copied.md`]);
    return JSON.parse(json).blocks[0].runs[0].steps.slice(0, -1);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

for (const path of ["index.html", ...chapters]) {
  test(`${path} fits a phone, with no console error`, () =>
    site.visit(path, { width: 375 }, async (page, errors) => {
      await unfold(page);
      const overflowing = await page.$$eval("html, .content, .sqlite", (all) =>
        all.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.innerText.slice(0, 80)),
      );
      assert.deepEqual(overflowing, []);
      assert.deepEqual(errors, []);
    }));
}

test("a lesson's copy buttons give SQL that runs, with the results on the page", () =>
  site.visit("course/03-joins.html", {}, async (page) => {
    const steps = run((await copies(page, ".sqlite")).join("\n"));
    const shown = await page.$$eval(".sqlite-table", (tables) =>
      tables.map((table) => [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent))),
    );
    const tables = steps
      .filter((step) => step.columns.length > 0)
      .map((step) => [step.columns, ...step.rows.map((row) => row.map((cell) => cell ?? "NULL"))]);
    assert.ok(shown.length > 5);
    assert.deepEqual(tables, shown);
  }));

test("a race's copy buttons give neither labels nor our own commands", () =>
  site.visit(RACES, {}, async (page) => {
    const texts = await copies(page, ".sqlite-timeline");
    assert.ok(texts.includes("BEGIN IMMEDIATE;"));
    assert.deepEqual(texts.filter((text) => /^\w+:|\$\{|^\.(sleep|kill|vary|assert)/m.test(text)), []);
  }));

for (const javaScriptEnabled of [true, false]) {
  test(`an answer opens from the keyboard, ${javaScriptEnabled ? "with" : "without"} scripts`, () =>
    site.visit(RACES, { javaScriptEnabled }, async (page) => {
      const exercise = page.locator(".sqlite-reveal").first();
      assert.equal(await exercise.locator("table").isVisible(), false);
      await exercise.locator("summary").press("Enter");
      assert.equal(await exercise.locator("table").isVisible(), true);
    }));
}

test("print.html repeats no id, and prints the answers", () =>
  site.visit("print.html", {}, async (page, errors) => {
    const ids = await page.$$eval("[id]", (all) => all.map((element) => element.id));
    assert.deepEqual(ids.filter((id, index) => ids.indexOf(id) !== index), []);
    await page.emulateMedia({ media: "print" });
    assert.ok(await page.$eval(".sqlite-reveal table", (table) => table.checkVisibility()));
    assert.deepEqual(errors, []);
  }));

const looks = ["light", "rust", "coal", "navy", "ayu"].map((theme) => [RACES, { theme }]);
for (const [path, look] of [...looks, ["print.html", { theme: "light", width: 375 }]]) {
  test(`axe finds nothing serious in our markup: ${path}, ${look.theme}`, () =>
    site.visit(path, look, async (page) => {
      assert.ok(await page.$(`html.${look.theme}`));
      await unfold(page);
      await page.evaluate(axe.source);
      const { violations, passes } = await page.evaluate(() => axe.run(".sqlite"));
      const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
      const found = serious.map(({ id, nodes }) => `${id} (${nodes.length}): ${nodes[0].html} ${nodes[0].failureSummary}`);
      assert.deepEqual(found, []);
      assert.ok(passes.some(({ id }) => id === "color-contrast"));
    }));
}
