//! `cargo bench`: measures each ratio in the manual's "Speed" page, both sides in one run.
//! Needs Linux, and `sqlite3`, `python3`, both servers and their clients on PATH.
//! An argument picks the measurements whose names hold it.

mod adoption;
mod archive;
mod books;
mod inputs;
// Our SQLite is linked into every target, and calls these.
#[allow(unsafe_code)]
#[path = "../../src/engine/sqlite/ffi/math.rs"]
mod math;
mod orders;
mod saves;
mod searches;
mod servers;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;

use books::{BLOCK, Book, SETUP, output_of, program};

const RUNS: usize = 7;

fn main() {
    let filter =
        std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let measurements: [(&str, fn()); 20] = [
        ("kills", searches::kills),
        ("crashes", searches::crashes),
        ("dump", inputs::dump),
        ("servers", servers::dumps),
        ("sample", inputs::sample),
        ("copies", inputs::copies),
        ("book", book),
        ("shells", shells),
        ("scale", scale),
        ("scale-adopt", adoption::scale),
        ("memory", memory),
        ("explore", searches::explore),
        ("queue", searches::queue),
        ("timeout", timeout),
        ("saves", saves::serve),
        ("course", saves::course),
        ("orders-few", orders::few),
        ("orders-many", orders::many),
        ("start", orders::start),
        ("static", archive::compare),
    ];
    println!(
        "Medians of {RUNS} runs, taken in turns, on {} cores.",
        std::thread::available_parallelism().map_or(1, usize::from)
    );
    measurements
        .iter()
        .filter(|(name, _)| name.contains(&filter))
        .for_each(|(_, measure)| measure());
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// The median seconds of each of two things, which take turns so that noise hits them alike.
fn side_by_side(mut one: impl FnMut(), mut other: impl FnMut()) -> (f64, f64) {
    let median = |mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        times[RUNS / 2]
    };
    let (ones, others) = (0..RUNS).map(|_| (seconds(&mut one), seconds(&mut other))).unzip();
    (median(ones), median(others))
}

fn report(what: &str, (small, large): (f64, f64), goal: &str, is_met: impl Fn(f64) -> bool) {
    let (ratio, verdict) = (large / small, if is_met(large / small) { "" } else { "  SHORT" });
    println!(
        "{what:<52}{:>9.1} ms{:>9.1} ms{ratio:>8.2}x  (goal: {goal}){verdict}",
        small * 1e3,
        large * 1e3
    );
}

fn book() {
    let book = Book::of_blocks(100, 10, 1);
    let shell_per_block = || {
        // In memory, so that the shell pays for no sync.
        let folder = tempfile::tempdir_in("/dev/shm").unwrap();
        for (chapter, block) in
            (0..100).flat_map(|chapter| (0..10).map(move |block| (chapter, block)))
        {
            let sql = format!("{}{BLOCK}", if block == 0 { SETUP } else { "" });
            output_of(
                Command::new("sh")
                    .args(["-c", "sqlite3 \"$0\" \"$1\"", &format!("{chapter}.db"), &sql])
                    .current_dir(&folder),
            );
        }
    };
    report(
        "1,000 blocks: ours, `sh -c sqlite3` for each",
        side_by_side(|| book.preprocess(), shell_per_block),
        "at least 30",
        |ratio| ratio >= 30.0,
    );
}

/// A reader pastes each chapter into one process.
fn shells() {
    for (chapters, blocks) in [(100, 10), (1, 1000)] {
        let [plain, mut checked] = [(); 2].map(|()| Book::of_blocks(chapters, blocks, 1));
        checked.set("shells", ["sqlite3"].into());
        let (without, with) = side_by_side(|| plain.preprocess(), || checked.preprocess());
        let paste_into = |parent: &str| {
            let folder = tempfile::tempdir_in(parent).unwrap();
            let script = folder.path().join("chapter.sql");
            std::fs::write(&script, SETUP.to_owned() + &BLOCK.repeat(blocks)).unwrap();
            for chapter in 0..chapters {
                let (file, input) = (
                    folder.path().join(format!("{chapter}.db")),
                    std::fs::File::open(&script).unwrap(),
                );
                output_of(Command::new("sqlite3").arg(file).stdin(input));
            }
        };
        let (in_memory, on_disk) =
            side_by_side(|| paste_into("/dev/shm"), || paste_into(env!("CARGO_TARGET_TMPDIR")));
        for (place, pasting) in [("in memory", in_memory), ("on disk", on_disk)] {
            let what = format!("{chapters} x {blocks}: pasting {place}, what a shell adds");
            report(&what, (pasting, with - without), "at most 3", |ratio| ratio <= 3.0);
        }
    }
}

fn scale() {
    let pairs = [
        ("100 chapters, 1,000", (100, 10, 1), (1000, 10, 1)),
        ("1,000 blocks in a chapter, 10,000", (1, 1000, 1), (1, 10_000, 1)),
        ("2,000 statements in a block, 20,000", (1, 1, 1000), (1, 1, 10_000)),
    ];
    for (what, small, large) in pairs {
        let [small, large] = [small, large]
            .map(|(chapters, blocks, repeats)| Book::of_blocks(chapters, blocks, repeats));
        report(
            what,
            side_by_side(|| small.preprocess(), || large.preprocess()),
            "at most 12",
            |ratio| ratio <= 12.0,
        );
    }
}

/// The peak of the largest process among a command and all that it waited for, as the kernel keeps it.
fn peak_mb(arguments: &[&str], folder: &Path, input: impl Into<Stdio>) -> String {
    const PEAK_MB: &str = "import resource, subprocess, sys\n\
        subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)\n\
        print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)";
    output_of(
        Command::new("python3")
            .args(["-c", PEAK_MB, books::PROGRAM])
            .args(arguments)
            .current_dir(folder)
            .stdin(input),
    )
    .trim()
    .into()
}

fn report_peak(what: &str, folder: &Path, most: u32) {
    println!(
        "{what:<52}{:>9} MB  (goal: at most {most})",
        peak_mb(&["run", "chapter.md"], folder, Stdio::null())
    );
}

fn memory() {
    for (chapters, blocks) in [(1000, 10), (1, 10_000)] {
        let book = Book::of_blocks(chapters, blocks, 1);
        let what = format!("Largest process, {chapters} x {blocks} blocks");
        println!(
            "{what:<52}{:>9} MB  (goal: at most 100)",
            peak_mb(&[], Path::new("."), book.input())
        );
    }
}

/// Runs a chapter of one block, and gives that block's first run.
fn run(folder: &Path, info: &str, body: &str) -> Value {
    let chapter = folder.join("chapter.md");
    std::fs::write(&chapter, format!("```{info}\n{body}\n```\n")).unwrap();
    let json = output_of(program().args(["run", "--format", "json"]).arg(chapter));
    serde_json::from_str::<Value>(&json).unwrap()["blocks"][0]["runs"][0].take()
}

fn timeout() {
    let folder = tempfile::tempdir().unwrap();
    let ours = || {
        let run = run(
            folder.path(),
            "sql-race",
            "A: BEGIN IMMEDIATE;\nB: .timeout 5000\nBEGIN IMMEDIATE;",
        );
        assert_eq!(run["steps"][2]["waited_ms"], 5000);
    };
    let shells = || {
        let shell = || {
            let mut command = Command::new("sqlite3");
            command.arg(folder.path().join("main.db"));
            command
        };
        let mut holder = shell().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        holder.stdin.as_ref().unwrap().write_all(b"BEGIN IMMEDIATE;\nSELECT 'holding';\n").unwrap();
        BufReader::new(holder.stdout.as_mut().unwrap()).lines().next();
        assert!(
            !shell().args([".timeout 5000", "BEGIN IMMEDIATE;"]).output().unwrap().status.success()
        );
        holder.wait().unwrap();
    };
    report(
        "A 5 s timeout: ours, two `sqlite3` processes",
        side_by_side(ours, shells),
        "at least 200",
        |ratio| ratio >= 200.0,
    );
}
