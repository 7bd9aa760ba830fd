// Runs a reader's SQL off the page's thread, so that it can be stopped.

/** More rows than this are counted, and neither shown nor compared. */
const MOST_ROWS = 100000;
let loading;

function load({ code, wasm }) {
  globalThis.sqlite3ApiConfig = { warn() {}, disable: { vfs: { kvvfs: true, opfs: true, "opfs-vfs": true, "opfs-sahpool": true, "opfs-wl": true } } };
  const instantiateWasm = (imports, ready) =>
    WebAssembly.instantiate(wasm, imports).then(({ instance, module }) => ready(instance, module));
  return import(code).then((module) => module.t({ locateFile: (name) => name, instantiateWasm }));
}

/** A new connection to a copy of the image, set up as the sqlite3 shell is. */
function open({ capi, wasm, oo1 }, image) {
  const db = new oo1.DB();
  if (image.length > 0) {
    // A database in memory cannot be in WAL mode.
    image[18] = image[19] = 1;
    const flags = capi.SQLITE_DESERIALIZE_FREEONCLOSE | capi.SQLITE_DESERIALIZE_RESIZEABLE;
    db.checkRc(capi.sqlite3_deserialize(db, "main", wasm.allocFromTypedArray(image), image.length, image.length, flags));
  } else {
    db.exec("PRAGMA page_size = 4096");
  }
  capi.sqlite3_db_config(db, capi.SQLITE_DBCONFIG_DEFENSIVE, 1, 0);
  capi.sqlite3_db_config(db, capi.SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, 0);
  return db;
}

function* statements({ capi }, script) {
  const comments = /^(\s|;|--.*|\/\*[^]*?(\*\/|$))*/;
  let rest = script;
  while ((rest = rest.replace(comments, ""))) {
    let end = rest.indexOf(rest.startsWith(".") ? "\n" : ";");
    while (end >= 0 && !rest.startsWith(".") && !capi.sqlite3_complete(rest.slice(0, end + 1))) {
      end = rest.indexOf(";", end + 1);
    }
    const length = end < 0 ? rest.length : end + 1;
    yield rest.slice(0, length);
    rest = rest.slice(length);
  }
}

/** A cell is its type and its text: SQLite's own for a number, and hex for a blob. */
function cell({ capi, wasm }, statement, column) {
  const type = [, "number", "number", "text", "blob", "null"][capi.sqlite3_column_type(statement, column)];
  const start = Number(capi.sqlite3_column_blob(statement, column));
  const bytes = wasm.heap8u().slice(start, start + capi.sqlite3_column_bytes(statement, column));
  if (type === "blob") return [type, Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")];
  return [type, new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes)];
}

function execute(sqlite, db, sql) {
  const { capi } = sqlite;
  if (sql.startsWith(".")) return { isCommand: true };
  const result = { columns: [], rows: [], count: 0 };
  let statement;
  try {
    statement = db.prepare(sql);
    result.isPlan = capi.sqlite3_stmt_isexplain(statement) === 2;
    if (statement.columnCount > 0) result.columns = statement.getColumnNames();
    let status;
    while ((status = capi.sqlite3_step(statement)) === capi.SQLITE_ROW) {
      if (result.count++ < MOST_ROWS) result.rows.push(result.columns.map((_, column) => cell(sqlite, statement, column)));
    }
    if (status !== capi.SQLITE_DONE) throw new Error();
  } catch {
    result.error = { message: capi.sqlite3_errmsg(db), code: capi.sqlite3_js_rc_str(capi.sqlite3_extended_errcode(db)) };
  }
  statement?.finalize();
  return result;
}

onmessage = async ({ data: { library, image, prelude, scripts } }) => {
  try {
    const sqlite = await (loading ??= load(library));
    const run = (script) => {
      const db = open(sqlite, image);
      prelude.forEach((sql) => execute(sqlite, db, sql));
      const results = Array.from(statements(sqlite, script), (sql) => execute(sqlite, db, sql));
      db.close();
      return results;
    };
    postMessage({ version: sqlite.version.libVersion, runs: scripts.map(run) });
  } catch (error) {
    postMessage({ failure: error.message });
  }
};
