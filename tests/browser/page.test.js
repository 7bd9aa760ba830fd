// What a reader gets, in a real browser. Run `cargo run --release -- build` first.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import axe from "axe-core";

import { showAsPrinted } from "./browser.js";
import { chapters, openSite } from "./site.js";

const [RACES, CRASHES, ENGINES] = ["05-transactions", "07-crashes", "08-engines"].map((name) => `course/${name}.html`);
const site = await openSite();
after(() => site.close());

const unfold = (page) =>
  page.$$eval("main details", (all) => all.forEach((details) => (details.open = true)));

/** What each copy button under `selector` puts on the clipboard. */
async function copies(page, selector) {
  await unfold(page);
  const texts = [];
  for (const listing of await page.$$(`${selector} pre:has(.clip-button)`)) {
    const button = await listing.$(".clip-button");
    await button.evaluate((own) => own.scrollIntoView({ block: "center", behavior: "instant" }));
    await listing.hover();
    // The button fades in, and until then a click goes through it.
    await page.waitForFunction((own) => {
      const box = own.getBoundingClientRect();
      return own.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
    }, {}, button);
    await button.click();
    texts.push(await page.evaluate(() => navigator.clipboard.readText()));
  }
  return texts;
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

test("a copy button gives exactly the text of its listing", () =>
  site.visit("course/02-changes.html", {}, async (page) => {
    const listings = await page.$$eval(".sqlite pre > code", (all) => all.map((code) => code.textContent));
    assert.deepEqual(await copies(page, ".sqlite"), listings);
  }));

test("the arrow keys scroll a wide table, and do not turn the page", () =>
  site.visit("course/01-queries.html", { width: 375 }, async (page) => {
    const wide = await page.evaluateHandle(() =>
      [...document.querySelectorAll(".sqlite-scroll")].find((box) => box.textContent.includes("NULL IS NULL")));
    await wide.press("ArrowRight");
    await page.waitForFunction(() => document.activeElement.scrollLeft > 0);
    assert.match(page.url(), /01-queries/);
  }));

for (const path of [RACES, CRASHES, ENGINES]) {
  test(`on a phone, no code, verdict or result of ${path} is cut off or overprints`, () =>
    site.visit(path, { width: 375 }, async (page) => {
      await unfold(page);
      const faults = await page.evaluate(() => {
        const all = (selector) => [...document.querySelectorAll(selector)].filter((part) => part.checkVisibility());
        const sticksOut = (part) => {
          const [own, around] = [part, part.closest("td, .sqlite-answer, .sqlite")].map((box) => box.getBoundingClientRect());
          return own.right > around.right + 1 || own.right > part.closest(".sqlite").getBoundingClientRect().right + 1;
        };
        const scrolls = (box) => box.scrollWidth > box.clientWidth + 1;
        return [
          ...all(".sqlite-error-code, .sqlite-badge, .sqlite-mark, .sqlite-whose").filter(sticksOut),
          ...all(".sqlite-scroll:has(.sqlite-scroll), .sqlite-answer .sqlite-scroll, td .sqlite-scroll").filter(scrolls),
        ].map((part) => part.textContent.slice(0, 80));
      });
      assert.deepEqual(faults, []);
    }));
}

test("stamps, badges and instructions are text, and the stylesheet draws no word", () =>
  site.visit("print.html", {}, async (page) => {
    await unfold(page);
    const text = await page.$eval("main", (main) => main.innerText);
    for (const words of [/SQLite 3\.\d+\.\d+ · PostgreSQL/, /refused at once/, /holds RESERVED lock/, /Go down the timeline/, /In your own shell/]) assert.match(text, words);
    const drawn = await page.evaluate(() => {
      const all = [...document.querySelectorAll(".sqlite *")];
      const contents = all.flatMap((part) => ["::before", "::after"].map((side) => getComputedStyle(part, side).content));
      return [...contents, ...all.map((part) => part.dataset.text ?? "")].filter((content) => !/^(none|normal|attr\(data-text\)|url\(.*\))$/.test(content));
    });
    assert.deepEqual([...new Set(drawn)].filter((content) => /[\p{L}\p{N}]/u.test(content)), []);
  }));

test("a comparison and a table of crashes stay whole in print", () =>
  site.visit("print.html", {}, async (page) => {
    await showAsPrinted(page);
    const rules = await page.$$eval(".sqlite-compare, .sqlite-settings, .sqlite-grid-of-settings", (all) => all.map((part) => getComputedStyle(part).breakInside));
    assert.deepEqual([...new Set(rules)], ["avoid"]);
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
      const exercise = await page.$(".sqlite-reveal");
      assert.equal(await exercise.$eval("table", (table) => table.checkVisibility()), false);
      await (await exercise.$("summary")).press("Enter");
      assert.equal(await exercise.$eval("table", (table) => table.checkVisibility()), true);
    }));
}

test("print.html repeats no id, and prints the answers", () =>
  site.visit("print.html", { theme: "navy" }, async (page, errors) => {
    const ids = await page.$$eval("[id]", (all) => all.map((element) => element.id));
    assert.deepEqual(ids.filter((id, index) => ids.indexOf(id) !== index), []);
    await showAsPrinted(page);
    const hidden = await page.$$eval("main details:not(.sqlite-aid) > :not(summary, script, style)", (all) =>
      all.filter((part) => !part.checkVisibility()).map((part) => part.outerHTML.slice(0, 80)));
    assert.deepEqual(hidden, []);
    assert.equal(await page.$eval("main p", (prose) => getComputedStyle(prose).color), "rgb(0, 0, 0)");
    assert.deepEqual(errors, []);
  }));

const looks = ["light", "rust", "coal", "navy", "ayu"].map((theme) => [RACES, { theme }]);
for (const [path, look] of [...looks, [CRASHES, { theme: "coal" }], [ENGINES, { theme: "rust" }], ["print.html", { theme: "light", width: 375 }]]) {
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
