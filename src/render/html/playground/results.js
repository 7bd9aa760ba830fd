// Draws results as the page's own are drawn, and holds a reader's rows against the answer's.

const settings = JSON.parse(document.querySelector("script[data-playground]").dataset.playground);
const { words } = settings;
const fill = (template, ...values) => template.replace(/\{(\d)\}/g, (_, number) => values[number - 1]);

/** Strings among the children stay text. */
function element(name, attributes, ...children) {
  const made = document.createElement(name);
  Object.entries(attributes).forEach(([key, value]) => value && made.setAttribute(key, value));
  made.append(...children.flat(Infinity).filter((child) => child));
  return made;
}

const span = (kind, text) => element("span", { class: `sqlite-${kind}` }, text);
const note = (text) => element("div", { class: "sqlite-note" }, text);

/** With every blank and hidden character that could be overlooked marked. */
function markedText(text) {
  if (text === "") return span("special", words.empty_text);
  const marks = /([\p{Cc}\u200b\u2060\ufeff\ufffe\uffff\u2028-\u202e\u2066-\u2069]|[^\S ]|(?<!\S) | (?!\S))/u;
  return text.split(marks).map((part, index) => {
    if (index % 2 === 0) return part;
    if (part === "\n" || part === "\t") return span(part === "\n" ? "newline" : "tab", part);
    if (/\p{Zs}/u.test(part)) return span("blank", part);
    return span("special", part === "\r" ? "\\r" : `\\u{${part.codePointAt(0).toString(16)}}`);
  });
}

function value([type, text], nullText) {
  const bytes = type === "blob" ? text.length / 2 : new TextEncoder().encode(text).length;
  const cut = (start) => element("span", { class: "sqlite-cut" }, value([type, start]), "… ", span("special", fill(words.cut_short, bytes)));
  if (type === "null") return span("special", nullText ?? "NULL");
  if (type === "blob") return bytes > 64 ? cut(text.slice(0, 32)) : span("special", `x'${text}'`);
  if (bytes <= 500) return markedText(text);
  let length = 0;
  return cut([...text].filter((character) => length < 250 && (length += new TextEncoder().encode(character).length)).join(""));
}

function table({ columns, rows, count = rows.length }, { rows: most, nullText }) {
  const shown = rows.slice(0, most);
  const holds = (column, type) => shown.some((row) => row[column][0] === type);
  const isNumeric = columns.map((_, column) => holds(column, "number") && !holds(column, "text") && !holds(column, "blob"));
  const head = columns.map((name, column) => element("th", { scope: "col", class: isNumeric[column] && "sqlite-number" }, markedText(name)));
  const cell = (own, column) => element("td", { class: (isNumeric[column] || own[0] === "number") && "sqlite-number" }, value(own, nullText));
  const body = shown.map((row) => element("tr", {}, row.map(cell)));
  const more = count - shown.length;
  return [
    element("div", { class: "sqlite-scroll", tabindex: "0", role: "group", "aria-label": words.result },
      element("table", { class: "sqlite-table" }, element("thead", {}, element("tr", {}, head)), element("tbody", {}, body))),
    more > 0 && note(`… ${more === 1 ? words.one_more_row : fill(words.more_rows, more)}`),
    count === 0 && note(`(${words.no_rows})`),
  ];
}

function plan(rows, parent = "0") {
  const own = rows.filter((row) => row[1][1] === parent);
  return own.length > 0 && element("ul", {}, own.map((row) => element("li", {}, row[3][1], plan(rows, row[0][1]))));
}

function drawResult(result, sandbox) {
  const { isCommand, isPlan, columns, rows, error } = result;
  if (isCommand) return element("div", { class: "sqlite-result" }, note(words.only_sql));
  const hasTable = columns.length > 0 && !isPlan && (!error || rows.length > 0);
  const tree = isPlan && plan(rows);
  return (hasTable || tree || error) && element("div", { class: "sqlite-result" },
    tree && element("div", { class: "sqlite-plan" }, note(words.query_plan), tree),
    hasTable && table(result, sandbox),
    error && element("div", { class: "sqlite-error" },
      element("strong", {}, `${words.error}:`), " ", element("samp", {}, error.message), " ", span("error-code", error.code)));
}

/** 2 and 2.0 are the same number. */
const key = (row) => JSON.stringify(row.map(([type, text]) => [type, type === "number" ? text.replace(/\.0$/, "") : text]));

/** The rows of `these` that are left when each of `those` has taken one like it. */
function without(these, those) {
  const counts = new Map();
  those.map(key).forEach((own) => counts.set(own, (counts.get(own) ?? 0) + 1));
  return these.filter((row) => counts.set(key(row), (counts.get(key(row)) ?? 0) - 1).get(key(row)) < 0);
}

/**
 * Rows that the answer's ORDER BY leaves tied may come in any order. It has been run with its ties
 * broken each way, and a stretch of ties ends wherever both runs have given the same rows.
 */
function firstOutOfOrder(rows, shown, orderings) {
  // They give other rows where a LIMIT cuts through a tie.
  const [answer, other] = orderings.every((own) => without(shown, own).length === 0) ? orderings : [shown, shown];
  const balance = new Map();
  const count = (row, by) => balance.set(key(row), (balance.get(key(row)) ?? 0) + by).get(key(row)) || balance.delete(key(row));
  for (let start = 0, end = 0; end < answer.length; ) {
    count(answer[end], 1);
    count(other[end++], -1);
    if (balance.size > 0) continue;
    if (without(rows.slice(start, end), answer.slice(start, end)).length > 0) return start + 1;
    start = end;
  }
}

/** Each run is judged by its last query. An answer that has none cannot be judged. */
function verdict(runs, sandbox) {
  const [own, answer, ...orderings] = runs.map((results) => results.findLast((result) => result.columns?.length > 0 && !result.error));
  if (!answer) return;
  const say = (isRight, text, ...details) => element("div", { class: `sqlite-result sqlite-verdict sqlite-${isRight ? "right" : "wrong"}` },
    element("strong", {}, `${isRight ? "✓" : "✕"} ${text}`), details);
  const [width, wanted] = [own?.columns.length ?? 0, answer.columns.length];
  if (width !== wanted) return say(false, words.wrong, note(fill(words.wrong_columns, width, wanted)));
  // A plan's first columns are only its own numbering.
  const rowsOf = (result) => (result.isPlan ? result.rows.map((row) => row.slice(3)) : result.rows);
  const columns = answer.isPlan ? answer.columns.slice(3) : answer.columns;
  const differences = [[words.rows_missing, without(rowsOf(answer), rowsOf(own))], [words.rows_extra, without(rowsOf(own), rowsOf(answer))]]
    .filter(([, rows]) => rows.length > 0)
    .map(([heading, rows]) => [note(heading), table({ columns, rows }, sandbox)]);
  if (differences.length > 0 || own.count !== answer.count) return say(false, words.wrong, differences);
  const row = orderings.length > 0 && firstOutOfOrder(rowsOf(own), rowsOf(answer), orderings.map((run) => rowsOf(run ?? answer)));
  return row ? say(false, fill(words.wrong_order, row)) : say(true, words.right);
}
