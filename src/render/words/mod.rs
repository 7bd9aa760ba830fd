//! Our own words, in each language.

mod crashes;
mod sentences;

use std::fmt::Display;

/// Defines each word once, with its English and its Spanish side by side.
macro_rules! words {
    ($($name:ident: $english:literal, $spanish:literal;)*) => {
        /// Each `{}` stands for the next argument of [`fill`].
        pub struct Words { $(pub $name: &'static str),* }
        const ENGLISH: Words = Words { $($name: $english),* };
        const SPANISH: Words = Words { $($name: $spanish),* };
    };
}

words! {
    needs: "needs SQLite {}", "requiere SQLite {}";
    result: "Result", "Resultado";
    reveal: "Show the result", "Mostrar el resultado";
    error: "Error", "Error";
    no_rows: "no rows", "ninguna fila";
    one_more_row: "and 1 more row", "y 1 fila más";
    more_rows: "and {} more rows", "y {} filas más";
    cut_short: "cut short: {} bytes in all", "recortado: {} bytes en total";
    empty_text: "empty text", "texto vacío";
    query_plan: "Query plan", "Plan de consulta";
    cost: "waited {} ms, VM steps: {}, syncs: {}", "esperó {} ms, pasos de la VM: {}, sincronizaciones: {}";
    repeated: "Repeated {} times", "Repetido {} veces";
    counting: "for :i = 1, 2, …", "para :i = 1, 2, …";
    fetch_one: "Reads 1 row", "Lee 1 fila";
    fetch_some: "Reads {} rows", "Lee {} filas";
    fetch_begins: "{} of this query, and no more", "{} de esta consulta, y nada más";
    fetch_goes_on: "{} more of its query", "{} más de su consulta";
    finish: "Closes its query", "Cierra su consulta";
    open_query: "query still open", "consulta aún abierta";
    asserted: "Assert", "Comprobación";
    check_fails: "the check fails", "la comprobación falla";
    holds_true: "true", "se cumple";
    time_passes: "{} ms pass", "pasan {} ms";
    files: "Files on disk", "Archivos en disco";
    kill: "kill -9", "kill -9";

    killed: "the process is killed", "se mata el proceso";
    quit: "the process ends", "el proceso termina";
    bailed: "the process stops at this error (.bail on)", "el proceso se detiene en este error (.bail on)";
    lost: "the process is gone", "el proceso ha desaparecido";
    rolls_back: "{}, and its open transaction rolls back", "{} y su transacción abierta se revierte";
    not_run: "not run", "sin ejecutar";

    setup: "Setup", "Preparación";
    finally: "Afterwards, on a new connection", "Después, en una conexión nueva";
    afterwards: "then", "después";
    timeline: "Timeline: a column for each client, with time going down", "Cronología: una columna por cliente; el tiempo avanza hacia abajo";
    clock: "ms", "ms";
    waits_for: "waits for {}", "espera a {}";
    waits: "still waiting", "sigue esperando";
    refused: "refused at once", "rechazado al instante";
    went_on: "waited {} ms, then went on", "esperó {} ms y continuó";
    went_on_at_once: "waited, then went on", "esperó y continuó";
    failed_after_wait: "waited, then failed", "esperó y falló";
    timed_out: "waited {} ms, then timed out", "esperó {} ms y agotó el plazo";
    killed_waiting: "waited {} ms, and never finished", "esperó {} ms y no llegó a terminar";
    blocked_by: "blocked by {}", "bloqueado por {}";
    stale: "another client has written since this transaction began to read", "otro cliente ha escrito desde que esta transacción empezó a leer";
    holds: "holds {}", "tiene {}";
    no_lock: "no lock", "ningún bloqueo";
    file_lock: "{} lock", "bloqueo {}";
    wal_read: "WAL read lock", "bloqueo de lectura WAL";
    wal_write: "WAL write lock", "bloqueo de escritura WAL";
    on_file: "{} on {}", "{} en {}";
    in_transaction: "in a transaction", "en una transacción";
    no_transaction: "transaction over", "transacción terminada";
    in_the_way: "is in the way", "está en medio";
    reading: "reading", "leyendo";
    writing: "the one writer", "único escritor";
    excluding: "keeping new readers out", "sin admitir nuevos lectores";
    waiting: "waiting", "esperando";
    contested: "Several clients wait for the same lock. SQLite keeps no queue, so in a real run either may win.", "Varios clientes esperan el mismo bloqueo. SQLite no guarda turno, así que en una ejecución real puede ganar cualquiera.";
    differences: "The script, and where its variants differ", "El guion, y dónde difieren sus variantes";
    no_differences: "Every variant gives the same results.", "Todas las variantes dan los mismos resultados.";
    differs: "differs", "cambia";
    succeeds: "succeeds", "funciona";

    one_order: "1 order", "1 orden";
    orders: "{} orders", "{} órdenes";
    one_outcome: "1 outcome", "1 desenlace";
    outcomes: "{} outcomes", "{} desenlaces";
    thousands: ",", "\u{202f}";
    explored: "Every order is covered: {}, {}", "Se cubren todos los órdenes: {}, {}";
    each_run: "Each order was run.", "Se ejecutó cada orden.";
    merged: "Orders that reach the same state go on alike, so each of the {} states was run once.", "Los órdenes que llegan al mismo estado siguen igual, así que cada uno de los {} estados se ejecutó una vez.";
    share: "{} of {}", "{} de {}";
    example: "One order that ends this way", "Un orden que acaba así";
    instant_steps: "Steps are whole statements and take no time; only .sleep does.", "Los pasos son sentencias enteras y no llevan tiempo; solo lo lleva .sleep.";
    assumption: "A wait times out only when nothing else can run.", "Una espera solo agota su plazo cuando nada más puede ejecutarse.";
    assumption_with_sleep: "A wait times out only during a .sleep, or when nothing else can run.", "Una espera solo agota su plazo durante un .sleep o cuando nada más puede ejecutarse.";
    any_timeout: "Steps are whole statements, and any wait may time out at any point.", "Los pasos son sentencias enteras, y cualquier espera puede agotar su plazo en cualquier momento.";

    every_kill: "A kill at every point: {} crashes, {}", "Se matan los procesos en cada punto: {} caídas, {}";
    every_power_cut: "A power cut at every point: {} crashes, {}", "Un corte de luz en cada punto: {} caídas, {}";
    some_kills: "A sample of kills: {} of {} crashes, {}", "Una muestra de procesos matados: {} de {} caídas, {}";
    some_power_cuts: "A sample of power cuts: {} of {} crashes, {}", "Una muestra de cortes de luz: {} de {} caídas, {}";
    over: "over {}", "más de {}";
    kill_model: "All that was written stays.", "Todo lo escrito permanece.";
    power_model: "Any writes not yet synced may be lost, each as a whole.", "Cualquier escritura sin sincronizar puede perderse, siempre entera.";
    recovered: "SQLite recovered each of the {} distinct sets of files.", "SQLite recuperó cada uno de los {} conjuntos distintos de archivos.";
    on_disk: "What reaches the disk, in order", "Lo que llega al disco, en orden";
    leaves: "A crash here leaves", "Una caída aquí deja";
    closing: "The connections close", "Se cierran las conexiones";
    start: "at the start", "al principio";
    create: "create", "crear";
    write: "write", "escribir";
    truncate: "truncate", "truncar";
    delete: "delete", "borrar";
    sync: "sync", "sincronizar";
    sync_folder: "sync the folder", "sincronizar la carpeta";
    commit_returns: "the commit returns", "el commit retorna";
    rows_left_out: "{} more rows are left out", "se omiten {} filas más";
    no_commit: "before any commit returned", "antes de que retorne un commit";
    one_commit: "after 1 commit returned", "tras retornar 1 commit";
    commits: "after {} commits returned", "tras retornar {} commits";
    crash_share: "{} of {} crashes", "{} de {} caídas";
    crash_keeps: "For one: a crash at row {}, with all that was written kept.", "Por ejemplo: una caída en la fila {}, que conserva todo lo escrito.";
    crash_loses: "For one: a crash at row {}, when this had not reached the disk: {}.", "Por ejemplo: una caída en la fila {}, cuando esto no había llegado al disco: {}.";
    lost_create: "the creation of {}", "la creación de {}";
    lost_write: "a write to {}", "una escritura en {}";
    lost_writes: "{} writes to {}", "{} escrituras en {}";
    lost_truncate: "the truncation of {}", "el truncado de {}";
    lost_delete: "the deletion of {}", "el borrado de {}";
    corrupt: "corrupt", "corrupta";
    sound: "sound", "íntegra";
    settings_compared: "What a crash can leave", "Lo que puede dejar una caída";
    tried: "Crashes tried", "Caídas probadas";
    all_of: "all {}", "las {}";

    case: "Case", "Caso";
    median: "Median (ms)", "Mediana (ms)";
    range: "Range (ms)", "Rango (ms)";
    ratio: "Ratio", "Proporción";
    syncs: "Syncs", "Sincroniz.";
    files_created: "Files created", "Archivos creados";
    chart: "Bar chart of median times", "Gráfico de barras de los tiempos medianos";
    bars: "Bars are medians; whiskers span the fastest and slowest runs.", "Las barras son medianas; los bigotes van de la ejecución más rápida a la más lenta.";
    logarithmic: "The scale is logarithmic: each line is ten times the one before.", "La escala es logarítmica: cada línea vale diez veces la anterior.";
    measured_on: "Measured {} · runs per case: {} · {} · {} · SQLite {}", "Medido el {} · ejecuciones por caso: {} · {} · {} · SQLite {}";

    unrecorded: "No snapshot yet: run mdbook-sqlite bless.", "Aún sin instantánea: ejecuta mdbook-sqlite bless.";
    unmeasured: "Not measured yet: run mdbook-sqlite bless.", "Aún sin medir: ejecuta mdbook-sqlite bless.";
    not_here: "{} is missing here, so its results are those that were recorded earlier.", "Aquí falta {}, así que sus resultados son los que se registraron antes.";
    broken: "Not run, because of an error.", "No se ejecutó a causa de un error.";
}

pub fn fill(template: &str, arguments: &[&dyn Display]) -> String {
    let mut arguments = arguments.iter();
    let part = |part: &str| match part.strip_suffix("{}") {
        Some(text) => {
            format!("{text}{}", arguments.next().expect("an argument for each placeholder"))
        }
        None => part.into(),
    };
    template.split_inclusive('}').map(part).collect()
}

impl Words {
    /// For a language tag such as `es` or `es-MX`. English stands in for the languages we lack.
    pub fn of(language: &str) -> &'static Self {
        if language.split(['-', '_']).next().is_some_and(|code| code.eq_ignore_ascii_case("es")) {
            &SPANISH
        } else {
            &ENGLISH
        }
    }

    pub fn english() -> &'static Self {
        &ENGLISH
    }
}
