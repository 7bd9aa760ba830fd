// What a learner is told about their answer to an exercise.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { blocksOf, fence, openBlock } from "./learner.js";
import { openSite, withBook } from "./site.js";

const site = await openSite();
after(() => site.close());

const DATA = `CREATE TABLE t(id INTEGER PRIMARY KEY, n, tag, r REAL);
INSERT INTO t VALUES (1, 1, 'a', 0.1), (2, 1, 'b', 0.7), (3, 1, 'c', 1.1), (4, 2, 'd', 2.3);
CREATE TABLE log(what NOT NULL, at DEFAULT CURRENT_TIMESTAMP, token DEFAULT (random()));`;

/** Each attempt is some SQL, and what its verdict must say. */
async function assertVerdicts(block, attempts) {
  for (const [sql, verdict] of attempts) assert.match(await block.run(sql), verdict, `${sql}\n${await block.status()}`);
}

const judged = (name, answer, criterion, attempts, options = "") =>
  test(name, () =>
    withBook("playground = true", { "src/chapter.md": fence("hide", DATA) + fence(`exercise ${options}`, answer) }, (own) =>
      own.visit("chapter.html", {}, async (page, errors) => {
        const block = await openBlock(page);
        assert.match(await block.text(".sqlite-criterion"), criterion);
        await assertVerdicts(block, attempts);
        assert.deepEqual(errors, []);
      })));

judged("SQL that fails is told so, and gets no tick", "SELECT n FROM t;", /in any order/, [
  ["SELECT n FROM t ORDER BY n DESC", /^✓/],
  ["SELECT n FROM t; SELECT nope FROM t", /^✕ Your SQL failed/],
  ["SELECT nope FROM t; SELECT n FROM t", /^✕ Your SQL failed/],
  ["SELEC n FROM t", /^✕ Your SQL failed/],
  ["SELECT n FROM t UNION ALL SELECT abs(-9223372036854775808)", /^✕ Your SQL failed/],
  ["", /^✕ Your SQL has no query/],
  ["-- later\n.tables", /^✕ Your SQL has no query/],
]);

judged("rows that differ are explained", "SELECT n, tag, NULL FROM t;", /in any order/, [
  ["SELECT n FROM t", /Columns in your result: 1\. In the answer: 3/],
  ["SELECT tag, NULL AS gap, n FROM t", /^✕ These are the right columns, but in the wrong order\. Put them in this order: n, tag, gap\./],
  ["SELECT CAST(n AS TEXT) AS n, tag, NULL FROM t", /In the column “n”, you have '1' \(TEXT\) where the answer has 1 \(INTEGER\)/],
  ["SELECT n, tag, 'NULL' AS gap FROM t", /In the column “gap”, you have 'NULL' \(TEXT\) where the answer has NULL/],
  ["SELECT n, tag, NULL FROM t WHERE id > 2 UNION SELECT 9, 'z', 0", /Rows in your result: 3\. In the answer: 4\. Missing from your result n tag NULL 1 a NULL 1 b NULL Not in the answer n tag NULL 9 z 0/],
]);

judged("swapped columns are found where each holds the same values", "SELECT id, id % 4 + 1 FROM t;", /in any order/, [
  ["SELECT id % 4 + 1 AS next, id FROM t", /Put them in this order: id, next\./],
]);

judged("reals may differ in their last digits, and integers may not", "SELECT r * 100 / 3, 3, 9007199254740993, 1e999 FROM t;", /in any order/, [
  ["SELECT r * (100.0 / 3), 0.1 * 3 * 10, 9007199254740993, 1e999 FROM t", /^✓/],
  ["SELECT r * 33.3333333, 3, 9007199254740993, 1e999 FROM t", /^✕/],
  ["SELECT r * 100 / 3, 3, 9007199254740992, 1e999 FROM t", /^✕/],
  ["SELECT r * 100 / 3, 3, 9007199254740993, -1e999 FROM t", /^✕/],
]);

judged("the first row that is out of order is named, and tied rows are free", "SELECT n, tag FROM t ORDER BY n;", /their order matters/, [
  ["SELECT n * 1.0, tag FROM t ORDER BY n, tag DESC", /^✓/],
  ["SELECT n, tag FROM t ORDER BY n DESC", /the wrong order\. The first difference is at row 1\./],
  ["SELECT n, tag FROM t ORDER BY instr('cdab', tag)", /The first difference is at row 2\./],
  ["SELECT n, tag FROM t ORDER BY instr('badc', tag)", /The first difference is at row 3\./],
]);

judged("rows are tied as their collation ties them", "SELECT column1 COLLATE NOCASE FROM (VALUES ('a'), ('A'), ('b')) ORDER BY 1;", /their order matters/, [
  ["VALUES ('A'), ('a'), ('b')", /^✓/],
  ["VALUES ('a'), ('A'), ('b')", /^✓/],
  ["VALUES ('a'), ('b'), ('A')", /row 2\./],
]);

const LOGGED = "INSERT INTO log(what) VALUES ('raised');";
judged("an exercise that writes is judged by its tables", `UPDATE t SET n = 5 WHERE id = 4;\n${LOGGED}\nSELECT n FROM t;`, /leave the tables/, [
  [`${LOGGED} UPDATE t SET n = n + 3 WHERE tag = 'd'`, /^✓ Your tables/],
  ["VALUES (1), (1), (1), (5)", /^✕ Your tables do not match.* The rows of “t” differ\. Missing from your result id n tag r 4 5 d 2.3 .*The rows of “log” differ/],
  [`${LOGGED} UPDATE t SET n = 5, tag = 'x' WHERE id = 4; SELECT n FROM t`, /^✕.* Not in the answer id n tag r 4 5 x/],
  [`BEGIN; ${LOGGED} UPDATE t SET n = 5 WHERE id = 4`, /^✕.* still open/],
  ["DROP TABLE log; ALTER TABLE t DROP r; CREATE TABLE u(a)", /Your “t” has the columns id, n, tag\. .*“log” exists after the answer runs, but not after your SQL\. “u” exists after your SQL runs,/],
]);

judged("so is an answer that has no query", "CREATE VIEW ones AS SELECT tag FROM t WHERE n = 1;", /leave the tables/, [
  ["CREATE VIEW Ones(TAG) AS SELECT tag FROM t WHERE n < 2", /^✓/],
  ["CREATE VIEW ones AS SELECT tag FROM t", /^✕.* The rows of “ones” differ/],
]);

judged("an answer that fails asks for its error", "INSERT INTO log(what) VALUES (NULL);", /fail with the same error as the answer/, [
  ["INSERT INTO log DEFAULT VALUES", /^✓/],
  ["INSERT INTO lug DEFAULT VALUES", /^✕ Your SQL failed/],
  ["SELECT 1", /^✕ The answer fails/],
], "error=SQLITE_CONSTRAINT");

judged("an answer with nothing to compare gives no verdict", "CREATE INDEX i ON t(n);", /not checked/, [["SELECT 1", /^Ran in your browser/]]);

judged("nor does one that writes only what chance decides", "UPDATE t SET n = random();", /not checked/, [["", /^Ran in your browser/]]);

test("a verdict goes when the SQL changes", () =>
  site.visit("manual/playground.html", {}, async (page) => {
    const block = await openBlock(page);
    assert.match(await block.run("VALUES (3), (2), (1)"), /^✓/);
    await page.keyboard.type("0");
    assert.match(await block.status(), /^The SQL has changed/);
    assert.doesNotMatch(await block.text(":scope > *"), /✓/);
    await page.keyboard.press("Backspace");
    assert.match(await block.status(), /^✓/);
  }));

const HOT = "EXPLAIN QUERY PLAN SELECT * FROM reading WHERE celsius >= 40 ORDER BY taken";
const DAY = "EXPLAIN QUERY PLAN SELECT * FROM reading WHERE date(taken) = '2024-03-01'";
/** For each exercise of a lesson, attempts that take another way than its answer. */
const COURSE = {
  "01-queries": [[["SELECT name, kg FROM tool WHERE cents IS NULL OR cents > 0 ORDER BY 2 LIMIT 3", /^✓/]]],
  "02-changes": [[["UPDATE part SET qty = max(qty, 30) WHERE name IN ('bolt', 'nut')", /^✓/], ["UPDATE part SET qty = 30", /^✕/]]],
  "03-joins": [
    [["SELECT name, (SELECT count(*) FROM loan WHERE tool_id = tool.id AND month = '2024-05') FROM tool ORDER BY id DESC", /^✓/]],
    [["SELECT name FROM tool WHERE id IN (SELECT tool_id FROM loan INTERSECT SELECT tool_id FROM repair) ORDER BY id DESC", /^✓/]],
  ],
  "04-indexes": [
    [[`CREATE INDEX mine ON reading(date(taken)); ${DAY}`, /^✓/], [DAY, /^✕ Your plan does not match.* SCAN reading/], ["CREATE INDEX mine ON reading(date(taken))", /shows no plan/]],
    [
      [`CREATE INDEX "my own" ON reading(taken) WHERE celsius >= 40; ${HOT}`, /^✓/],
      [`CREATE INDEX mine ON reading(taken, sensor, celsius) WHERE celsius >= 40; ${HOT}`, /^✓/],
      [`CREATE INDEX mine ON reading(taken); ${HOT}`, /^✕.* holds too many rows/],
      [`CREATE INDEX mine ON reading(taken) WHERE celsius IS NOT NULL; ${HOT}`, /^✕.* holds too many rows/],
    ],
  ],
  "06-windows": [
    [["SELECT day, julianday(day) - julianday(lag(day) OVER (ORDER BY day)) - 1 FROM rain WHERE town = 'hills' ORDER BY day DESC", /^✓/]],
    [["WITH RECURSIVE up(name) AS (VALUES ('river') UNION SELECT water.name FROM up, water WHERE flows_into = up.name) SELECT name FROM up WHERE name <> 'river' ORDER BY 1 DESC", /^✓/]],
  ],
};

for (const [lesson, exercises] of Object.entries(COURSE)) {
  test(`each exercise of ${lesson} is in plain sight, and takes other right answers`, () =>
    site.visit(`course/${lesson}.html`, {}, async (page) => {
      assert.equal(await page.$("details .sqlite[data-sandbox]"), null);
      const blocks = [];
      for (const block of await blocksOf(page)) if ((await block.sandbox()).exercise) blocks.push(block);
      assert.equal(blocks.length, exercises.length);
      for (const [index, block] of blocks.entries()) await assertVerdicts(await block.open(), exercises[index]);
    }));
}

judged("an answer that writes must also raise its error", "INSERT INTO t(id) VALUES (9);\nINSERT INTO log(what) VALUES (NULL);", /tables/, [
  ["INSERT INTO t(id) VALUES (9); INSERT INTO log DEFAULT VALUES", /^✓/],
  ["INSERT INTO t(id) VALUES (9)", /^✕/],
], "error");

judged("or give its plan", "DELETE FROM t WHERE id = 1;\nCREATE INDEX i ON t(n);\nEXPLAIN QUERY PLAN SELECT * FROM t WHERE n = 1;", /tables/, [
  ["DELETE FROM t WHERE id < 2; CREATE INDEX j ON t(n); EXPLAIN QUERY PLAN SELECT * FROM t WHERE n = 1", /^✓/],
  ["DELETE FROM t WHERE id = 1", /^✕/],
]);

judged("a view that cannot be read is not an empty view", "CREATE VIEW v AS SELECT n FROM t WHERE n > 5;", /tables/, [
  ["CREATE VIEW v AS SELECT n FROM t WHERE n > 6", /^✓/],
  ["CREATE VIEW v AS SELECT json('bad') AS n", /^✕/],
]);

const MANY = "CREATE TABLE many AS WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100001) SELECT i FROM n;";
judged("every row of a large table counts", `${MANY}\nUPDATE many SET i = 0 WHERE i = 100001;`, /tables/, [[MANY, /^✕/]]);

judged("a last query that fails gets no tick, though the answer has the same error", "SELECT nope;\nSELECT 1;", /in any order/, [
  ["SELECT nope; SELECT 1", /^✓/],
  ["SELECT 1; SELECT nope", /^✕ Your SQL failed/],
], "error");
