// Adds an editor to each block that can run in the browser. Nothing is fetched until the first Run.

const FILES = {
  "sqlite3-bundler-friendly-CKJF5XEn.mjs": "sha384-+9PTo0csl2e0N3HUlsXTN4IdV14TkXQihq+O4ax+u9px+5oZ6RfMbB/KdCZk98lk",
  "sqlite3.wasm": "sha384-opZTzJr5kABKHc3a3mhpRszRy3Ft7DQnEcTialwcNghOqrWOABgBoFJkUxZaAjbe",
};
let library;

async function fetchLibrary() {
  const root = new URL(typeof path_to_root === "string" && path_to_root ? path_to_root : ".", location);
  const folder = new URL(settings.sqlite.replace(/\/?$/, "/"), root);
  const [code, wasm] = await Promise.all(
    Object.entries(FILES).map(async ([name, integrity]) => (await fetch(new URL(name, folder), { integrity })).blob()),
  );
  return { code: `data:text/javascript,${encodeURIComponent(await code.text())}`, wasm: await wasm.arrayBuffer() };
}

async function imageOf(id) {
  const text = document.querySelector(`script[data-image="${id}"]`).textContent;
  const packed = new Blob([Uint8Array.from(atob(text), (character) => character.charCodeAt(0))]);
  return new Uint8Array(await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer());
}

/** Workers that have loaded SQLite and have nothing to do. */
const idle = [];

async function runScripts({ image, prelude }, scripts, signal) {
  library ??= await fetchLibrary();
  const message = { library, image: await imageOf(image), prelude, scripts };
  signal.throwIfAborted();
  const worker = idle.pop() ?? new Worker(URL.createObjectURL(new Blob([settings.worker], { type: "text/javascript" })));
  return new Promise((resolve, reject) => {
    const fail = (reason) => (worker.terminate(), reject(new Error(reason)));
    signal.onabort = () => fail();
    worker.onerror = (event) => fail(event.message);
    worker.onmessage = ({ data }) => {
      if (data.failure) return fail(data.failure);
      signal.onabort = null;
      idle.push(worker);
      resolve(data);
    };
    worker.postMessage(message);
  });
}

function button(text, action) {
  const made = element("button", { type: "button" }, text);
  made.onclick = action;
  return made;
}

function editor(sandbox, close) {
  const start = sandbox.exercise ? "" : sandbox.sql;
  const lines = Math.min(Math.max(start.split("\n").length + 1, 4), 24);
  const input = element("textarea", { "aria-label": words.editor, placeholder: words.editor, rows: lines, spellcheck: "false", autocapitalize: "off", autocorrect: "off" }, start);
  const [output, status] = [element("div", {}), element("div", { class: "sqlite-status", role: "status" })];
  let running;
  const settle = (...message) => {
    running?.abort();
    running = null;
    runButton.textContent = words.run;
    status.replaceChildren(...message.filter((part) => part));
  };
  const run = async () => {
    const { signal } = (running = new AbortController());
    runButton.textContent = words.stop;
    output.replaceChildren();
    status.replaceChildren(note(words.running));
    const answers = sandbox.exercise ? [sandbox.sql, ...sandbox.exercise.orderings] : [];
    try {
      const { runs, version } = await runScripts(sandbox, [input.value, ...answers], signal);
      output.replaceChildren(...runs[0].map((result) => drawResult(result, sandbox)).filter((part) => part));
      settle(sandbox.exercise && verdict(runs, sandbox), note(fill(words.ran, version)));
    } catch (error) {
      if (!signal.aborted) settle(element("div", { class: "sqlite-error" }, fill(words.cannot_load, error.message)));
    }
  };
  const runButton = button(words.run, () => (running ? settle(note(words.stopped)) : run()));
  const reset = () => {
    settle();
    output.replaceChildren();
    input.value = start;
  };
  const buttons = element("div", { class: "sqlite-buttons" }, runButton, button(words.reset, reset), button(words.close, () => (settle(), close())));
  const panel = element("div", { class: "sqlite-editor" }, input, buttons, output, status);
  panel.onkeydown = (event) => {
    // mdBook has shortcuts on plain letters and arrows.
    event.stopPropagation();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      if (!running) run();
    }
  };
  return panel;
}

for (const block of document.querySelectorAll(".sqlite[data-sandbox]")) {
  const sandbox = JSON.parse(block.dataset.sandbox);
  const stamp = block.querySelector(":scope > .sqlite-stamp");
  let panel;
  const show = (isOpen) => {
    block.classList.toggle("sqlite-editing", isOpen && !sandbox.exercise);
    [panel.hidden, opener.hidden] = [!isOpen, isOpen];
    (isOpen ? panel.querySelector("textarea") : opener).focus();
  };
  const opener = button(sandbox.exercise ? words.attempt : words.edit, () => {
    stamp.before((panel ??= editor(sandbox, () => show(false))));
    show(true);
  });
  stamp.prepend(opener);
}
