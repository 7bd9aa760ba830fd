// Pastes what the pages offer into a real sqlite3 on a terminal, and compares.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";

import { chapters, openSite, withBook } from "./site.js";

const site = await openSite();
after(() => site.close());

/** A shell on a pseudo-terminal. `paste` gives what it printed. */
function shell(folder, file) {
  const options = `-init /dev/null -list -header -nullvalue NULL -cmd '.prompt "" ""'`;
  const child = spawn("script", ["-qec", `stty -echo; TERM=dumb sqlite3 ${options} ${file}`, "/dev/null"], { cwd: folder, env: { ...process.env, HOME: folder } });
  let [printed, heard] = ["", () => {}];
  child.stdout.setEncoding("utf8").on("data", (text) => heard((printed += text)));
  const paste = (text) =>
    new Promise((resolve) => {
      heard = () => {
        if (!printed.includes("<END>")) return;
        resolve(printed.slice(0, printed.indexOf("<END>")).replace(/\r|\x1b\[[0-9;?]*[a-zA-Z]/g, ""));
        printed = "";
      };
      child.stdin.write(`${text}\n.print "\\074END>"\n`);
    });
  const quit = () => new Promise((resolve) => (child.on("close", resolve), child.stdin.end(".quit\n")));
  return paste("").then(() => ({ paste, quit }));
}

/** In the page: each text to paste, and the lines and errors that the page shows for it. */
function pastes(selector) {
  const cell = (own) => own.textContent.replace(/^x'(.*)'$/, (_, hex) => hex.replace(/../g, (byte) => String.fromCharCode(parseInt(byte, 16))));
  return [...document.querySelectorAll(selector)].map((code) => {
    const next = code.parentElement.nextElementSibling;
    const isAnswer = code.closest(".sqlite-reveal");
    const results = isAnswer ? [...isAnswer.parentElement.querySelectorAll(".sqlite-result")] : next?.matches(".sqlite-result, .sqlite-reveal") ? [next] : [];
    const all = (parts) => results.flatMap((result) => [...result.querySelectorAll(parts)]);
    const lines = all(".sqlite-table:has(td) tr, .sqlite-plan li, .sqlite-text").flatMap((part) =>
      part.cells ? [...part.cells].map(cell).join("|") : part.matches("li") ? part.firstChild.textContent : part.textContent.split("\n"));
    return { text: code.textContent, lines, errors: all(".sqlite-error samp").map((error) => error.textContent), isAid: !!code.closest(".sqlite-aid"), client: code.closest("td")?.cellIndex };
  });
}

async function assertAgrees(terminal, { text, lines, errors, isAid }) {
  const printed = (await terminal.paste(text)).split("\n").filter((line) => !/^(QUERY PLAN|Run Time: .*|)$/.test(line));
  const complaints = printed.filter((line) => /^(\w+ error|Error)\b/.test(line));
  assert.equal(complaints.length, errors.length, `${text}\n${printed.join("\n")}`);
  errors.forEach((error, index) => assert.ok(complaints[index].includes(error), complaints[index]));
  if (isAid || errors.length > 0) return;
  assert.deepEqual(printed.map((line) => line.replace(/^[|` ]*--/, "")), lines, text);
}

async function followAlong(page, then = () => {}) {
  const folder = mkdtempSync(`${tmpdir()}/reader-`);
  for (const [name, address] of await page.$$eval(".sqlite a[download]", (all) => all.map((link) => [link.download, link.href]))) {
    writeFileSync(`${folder}/${name}`, Buffer.from(await (await fetch(address)).arrayBuffer()));
  }
  const terminal = await shell(folder, "main.db");
  try {
    const all = await page.evaluate(pastes, ".sqlite pre > code.language-sql");
    assert.ok(all.length > 0);
    for (const paste of all) await assertAgrees(terminal, paste);
    await then(folder);
  } finally {
    await terminal.quit();
    rmSync(folder, { recursive: true });
  }
}

test("the shell is recent enough to compare with", () =>
  assert.match(execFileSync("sqlite3", ["--version"], { encoding: "utf8" }), /^3\.(5[3-9]|[6-9])/));

for (const path of chapters.filter((path) => path.startsWith("course/"))) {
  test(`${path} gives in a shell what it shows`, () => site.visit(path, {}, (page) => followAlong(page)));
}

test("each race in lesson 5 that has no wait can be replayed by hand", () =>
  site.visit("course/05-transactions.html", {}, (page) =>
    followAlong(page, async (folder) => {
      const races = await page.$$eval(".sqlite:has(> .sqlite-replay):not(:has(.sqlite-waiting, .sqlite-outcome, .sqlite-ending))", (all) =>
        all.map((race, index) => (race.id = `race${index}`)));
      assert.ok(races.length > 2);
      for (const id of races) {
        const setups = await page.evaluate(pastes, `#${id} .sqlite-replay code.sql`);
        const timelines = await page.$$eval(`#${id} .sqlite-timeline`, (all, id) => all.map((table, index) => (table.id = `${id}-${index}`)), id);
        for (const [index, timeline] of timelines.entries()) {
          const first = await shell(folder, "");
          await assertAgrees(first, setups[index] ?? setups[0]).finally(first.quit);
          const terminals = new Map();
          try {
            for (const step of await page.evaluate(pastes, `#${timeline} pre > code`)) {
              if (!terminals.has(step.client)) terminals.set(step.client, await shell(folder, "race.db"));
              await assertAgrees(terminals.get(step.client), step);
            }
          } finally {
            for (const terminal of terminals.values()) await terminal.quit();
          }
        }
      }
    })));

test("so does a chapter of samples, hidden set-ups, loops and kills", () => {
  const block = (options, sql) => `\`\`\`sql-run ${options}\n${sql}\n\`\`\`\n\n`;
  const look = "SELECT count(*), sum(n), max(rowid) FROM t;\nPRAGMA journal_mode;\nPRAGMA foreign_keys;\nPRAGMA user_version;";
  const chapter = [
    block("", look),
    block("hide", "PRAGMA foreign_keys = ON;"),
    block("", look),
    block("hide", "DELETE FROM t WHERE n = 1;\nPRAGMA user_version = 7;\nPRAGMA journal_mode = WAL;"),
    block("name=wal", look),
    block("", `BEGIN;\n.repeat 10000 INSERT INTO t VALUES (:i + length(':i''s'));\nCOMMIT;\n${look}`),
    block("name=open", "BEGIN;\nDELETE FROM t;"),
    block("", ".kill"),
    block("", look),
    block("from=wal", `${look}\n.quit`),
    block("from=open", look),
    block("from=small", look),
    block("hide", "BEGIN;\nINSERT INTO t VALUES (9);"),
    block("", `${look}\nROLLBACK;\n${look}`),
    block("fresh", ".read load.sql\n" + look),
  ];
  const files = { "src/chapter.md": chapter.join(""), "src/load.sql": "CREATE TABLE t(n);\nINSERT INTO t VALUES (1), (2);" };
  return withBook("from = 'small'\ndatabases.small = 'src/load.sql'", files, (own) => own.visit("chapter.html", {}, (page) => followAlong(page)));
});
