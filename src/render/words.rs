//! Our own words, in each language, and the sentences made of them.
//!
//! Snapshots are written in English whatever the book's language, so a change to an English word
//! that [`super::text`] uses is a change to the snapshot format.

use std::fmt::Display;

use crate::transcript::{Cost, Ending, Exploration, Held, Lock, Measurement, Step, Trace, Verdict};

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
    empty_text: "empty text", "texto vacío";
    query_plan: "Query plan", "Plan de consulta";
    cost: "waited {} ms, VM steps: {}, syncs: {}", "esperó {} ms, pasos de la VM: {}, sincronizaciones: {}";
    repeated: "Repeated {} times", "Repetido {} veces";
    counting: "for :i = 1, 2, …", "para :i = 1, 2, …";
    asserted: "Assert", "Comprobación";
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
    timeline: "Timeline: a column for each client, with time going down", "Cronología: una columna por cliente; el tiempo avanza hacia abajo";
    clock: "ms", "ms";
    waits_for: "waits for {}", "espera a {}";
    waits: "waits to retry", "espera para reintentar";
    refused: "refused at once", "rechazado al instante";
    went_on: "waited {} ms, then went on", "esperó {} ms y continuó";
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
    reading: "reading", "leyendo";
    writing: "the one writer", "único escritor";
    excluding: "keeping new readers out", "sin admitir nuevos lectores";
    waiting: "waiting", "esperando";
    contested: "Several clients wait for the same lock. SQLite keeps no queue, so in a real run either may win.", "Varios clientes esperan el mismo bloqueo. SQLite no guarda turno, así que en una ejecución real puede ganar cualquiera.";
    differences: "What differs", "Qué cambia";
    no_differences: "Every variant gives the same results.", "Todas las variantes dan los mismos resultados.";
    differs: "differs", "cambia";
    succeeds: "succeeds", "funciona";

    one_order: "1 order", "1 orden";
    orders: "{} orders", "{} órdenes";
    one_outcome: "1 outcome", "1 desenlace";
    outcomes: "{} outcomes", "{} desenlaces";
    explored: "Every order was run: {}, {}", "Se ejecutaron todos los órdenes: {}, {}";
    share: "{} of {}", "{} de {}";
    example: "One order that ends this way", "Un orden que acaba así";
    assumption: "A wait times out only when nothing else can run.", "Una espera solo agota su plazo cuando nada más puede ejecutarse.";
    assumption_with_sleep: "A wait times out only during a .sleep, or when nothing else can run.", "Una espera solo agota su plazo durante un .sleep o cuando nada más puede ejecutarse.";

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
    no_python: "Not run here, because Python is missing. Any output shown was recorded earlier.", "No se ejecutó aquí porque falta Python. La salida que se muestre se registró antes.";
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

fn counted(count: u64, one: &str, many: &str) -> String {
    if count == 1 { one.into() } else { fill(many, &[&count]) }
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

    pub(super) fn more(&self, rows: u64) -> String {
        counted(rows, self.one_more_row, self.more_rows)
    }

    pub(super) fn costs(&self, cost: Cost) -> String {
        fill(self.cost, &[&cost.waited_ms, &cost.vm_steps, &cost.syncs])
    }

    pub(super) fn ending(&self, (ending, in_transaction): (Ending, bool)) -> String {
        let what = match ending {
            Ending::Killed => self.killed,
            Ending::Quit => self.quit,
            Ending::Bailed => self.bailed,
            Ending::Lost => self.lost,
        };
        if in_transaction { fill(self.rolls_back, &[&what]) } else { what.into() }
    }

    /// "holds RESERVED lock, SHARED lock on side.db"
    pub(super) fn locks(&self, held: &Held) -> String {
        let name = |lock: Lock| match lock {
            Lock::None => self.no_lock.into(),
            Lock::WalRead => self.wal_read.into(),
            Lock::WalWrite => self.wal_write.into(),
            _ => fill(self.file_lock, &[&lock.name().to_uppercase()]),
        };
        if held.strongest() == Lock::None {
            return self.no_lock.into();
        }
        let main = (held.main != Lock::None).then(|| name(held.main));
        let attached =
            held.attached.iter().map(|(file, lock)| fill(self.on_file, &[&name(*lock), file]));
        fill(self.holds, &[&main.into_iter().chain(attached).collect::<Vec<_>>().join(", ")])
    }

    pub(super) fn state(&self, held: &Held) -> String {
        let locks = self.locks(held);
        if held.in_transaction { format!("{locks}, {}", self.in_transaction) } else { locks }
    }

    pub(super) fn wait(&self, trace: &Trace, blockers: &[usize]) -> String {
        if blockers.is_empty() {
            self.waits.into()
        } else {
            fill(self.waits_for, &[&trace.names(blockers)])
        }
    }

    pub(super) fn verdict(&self, step: &Step) -> Option<String> {
        let template = match step.verdict {
            Verdict::Unhindered => return None,
            Verdict::RefusedAtOnce => self.refused,
            Verdict::WentOn => self.went_on,
            Verdict::TimedOut => self.timed_out,
            Verdict::KilledWaiting => self.killed_waiting,
        };
        Some(fill(template, &[&step.wait.map_or(0, |wait| wait.ms)]))
    }

    /// Why a step was refused.
    pub(super) fn cause(&self, trace: &Trace, step: &Step) -> Option<String> {
        if step.output.error.as_ref().is_some_and(|error| error.code.is_stale_snapshot()) {
            return Some(self.stale.into());
        }
        (!step.blocked_by.is_empty())
            .then(|| fill(self.blocked_by, &[&trace.names(&step.blocked_by)]))
    }

    pub(super) fn summary(&self, exploration: &Exploration) -> String {
        let outcomes = counted(exploration.outcomes.len() as u64, self.one_outcome, self.outcomes);
        fill(
            self.explored,
            &[&counted(exploration.orders(), self.one_order, self.orders), &outcomes],
        )
    }

    pub(super) fn share_of(&self, orders: u64, exploration: &Exploration) -> String {
        fill(self.share, &[&orders, &counted(exploration.orders(), self.one_order, self.orders)])
    }

    /// What an exploration assumed about time, where that mattered.
    pub(super) fn assumed(&self, exploration: &Exploration) -> Option<&'static str> {
        let sleeps = || {
            exploration
                .outcomes
                .iter()
                .flat_map(|outcome| &outcome.trace.steps)
                .any(|step| matches!(step.source.form, crate::transcript::Form::Sleep(_)))
        };
        exploration
            .waited
            .then(|| if sleeps() { self.assumption_with_sleep } else { self.assumption })
    }

    pub(super) fn measured(&self, measurement: &Measurement) -> String {
        let Measurement { date, runs, machine, file_system, sqlite, .. } = measurement;
        fill(self.measured_on, &[date, runs, machine, file_system, sqlite])
    }

    pub(super) fn bench_columns(&self) -> [&'static str; 6] {
        [self.case, self.median, self.range, self.ratio, self.syncs, self.files_created]
    }
}
