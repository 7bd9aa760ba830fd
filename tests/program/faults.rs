//! Processes that die, watched through `/proc`.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::support::{Book, CHAPTER, ENDLESS, PROGRAM, Ran, SNAPSHOT, block, eventually};

/// The living processes of this book's command, known by their `TMPDIR`.
fn processes(book: &Book) -> BTreeSet<i32> {
    let marker = format!("TMPDIR={}\0", book.scratch().display());
    let ids = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    ids.filter(|id| {
        fs::read(format!("/proc/{id}/environ"))
            .is_ok_and(|variables| String::from_utf8_lossy(&variables).contains(&marker))
    })
    .collect()
}

/// Those on which the kernel has a POSIX lock of some kind, such as `READ`.
fn lock_holders(book: &Book, kind: &str) -> BTreeSet<i32> {
    let (locks, ours) = (fs::read_to_string("/proc/locks").unwrap(), processes(book));
    let holder = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "POSIX", _, held, id, ..] if held == kind => id.parse().ok(),
        _ => None,
    };
    locks.lines().filter_map(holder).filter(|id| ours.contains(id)).collect()
}

/// A race that never ends by itself: A and B read, and C is inside an endless write.
fn stuck_book() -> Book {
    let book = Book::new(&block("sql-run", "SELECT 1;")).with("max-seconds = 600").blessed();
    let read = "BEGIN; SELECT * FROM t;";
    book.write(
        CHAPTER,
        block(
            "sql-race",
            &format!(
                "CREATE TABLE t(n);\nA: {read}\nB: {read}\nC: SELECT 1;\nINSERT INTO t {ENDLESS}"
            ),
        ),
    );
    book
}

/// Waits until the race is stuck, and gives C's process.
fn writer(book: &Book) -> Pid {
    let id = eventually(|| {
        (lock_holders(book, "READ").len() == 3)
            .then(|| lock_holders(book, "WRITE").pop_first())
            .flatten()
    });
    Pid::from_raw(id).unwrap()
}

#[track_caller]
fn assert_nothing_is_left(book: &Book, mut child: Child) {
    eventually(|| child.try_wait().unwrap());
    eventually(|| processes(book).is_empty().then_some(()));
    book.assert_no_scratch();
}

#[test]
fn clients_are_distinct_processes_and_one_that_dies_is_reported_at_its_step() {
    let book = stuck_book();
    let child = book.command("check").spawn().unwrap();
    let writer = writer(&book);
    // Three readers, so three processes, and the coordinator is none of them.
    assert!(
        !eventually(|| Some(lock_holders(&book, "READ")).filter(|holders| holders.len() == 3))
            .contains(&child.id().cast_signed())
    );
    kill_process(writer, Signal::KILL).unwrap();
    Ran::wait_for(child).fails(&["chapter.md:6:1", "the worker process died", "SIGKILL"]);
    assert_eq!(processes(&book), BTreeSet::new());
    book.assert_no_scratch();
}

#[test]
fn ctrl_c_or_sigkill_leaves_no_worker_no_scratch_and_every_snapshot_whole() {
    for signal in [Signal::INT, Signal::KILL] {
        let book = stuck_book();
        let snapshot = book.read(SNAPSHOT);
        // A shell starts a background job with SIGINT ignored, and its children inherit that.
        let mut bless = book.program("env");
        let child = bless
            .args(["--default-signal=INT", PROGRAM, "bless"])
            .process_group(0)
            .spawn()
            .unwrap();
        writer(&book);
        kill_process_group(Pid::from_child(&child), signal).unwrap();
        assert_nothing_is_left(&book, child);
        assert_eq!(book.read(SNAPSHOT), snapshot);
    }
}

#[cfg(all(postgres, mysql))]
mod servers {
    use super::*;

    /// A book whose last statement never ends, and the command that is running it.
    fn stuck(engine: &str, sleep: &str) -> Option<(Book, Child, Vec<Pid>)> {
        let book = crate::engines::book(
            &block(&format!("sql-run engine={engine}"), sleep),
            "max-seconds = 600",
        )?;
        let child = book.command("check").spawn().unwrap();
        let has_begun = || {
            walkdir::WalkDir::new(book.scratch()).into_iter().flatten().any(|entry| {
                entry.file_name() == "begun"
                    || entry.file_name() == "log"
                        && fs::read_to_string(entry.path()).is_ok_and(|log| log.contains("begun"))
            })
        };
        eventually(|| has_begun().then_some(()));
        let servers = servers(&book);
        assert!(!servers.is_empty());
        Some((book, child, servers))
    }

    /// Lists the System V segments that these processes made, and the files that they share.
    fn shared_memory(makers: &[Pid]) -> Vec<String> {
        let ids: Vec<_> = makers.iter().map(|id| id.as_raw_pid().to_string()).collect();
        let segments = fs::read_to_string("/proc/sysvipc/shm").unwrap();
        let is_theirs =
            |line: &&str| ids.iter().any(|id| line.split_whitespace().nth(4) == Some(id));
        let maps: String = ids
            .iter()
            .filter_map(|id| fs::read_to_string(format!("/proc/{id}/maps")).ok())
            .collect();
        let files = maps.lines().filter(|line| line.contains("/dev/shm/PostgreSQL"));
        segments.lines().filter(is_theirs).chain(files).map(String::from).collect()
    }

    /// The processes that work in the scratch folder. A server may rewrite its environment.
    fn servers(book: &Book) -> Vec<Pid> {
        let is_ours = |id: &i32| {
            fs::read_link(format!("/proc/{id}/cwd"))
                .is_ok_and(|folder| folder.starts_with(book.scratch()))
        };
        let ids = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        ids.filter(is_ours).filter_map(Pid::from_raw).collect()
    }

    const SLEEPS: [(&str, &str); 2] = [
        ("postgres", "DO $$ BEGIN RAISE LOG 'begun'; PERFORM pg_sleep(900); END $$;"),
        ("mysql", "CREATE DATABASE begun;\nSELECT SLEEP(900);"),
    ];

    #[test]
    fn sigkill_leaves_no_server_and_no_shared_memory() {
        for (engine, sleep) in SLEEPS {
            let Some((book, mut child, running)) = stuck(engine, sleep) else { return };
            // PostgreSQL always has one small segment, by which it knows its own processes.
            assert_eq!(shared_memory(&running).len(), usize::from(engine == "postgres"));
            child.kill().unwrap();
            eventually(|| servers(&book).is_empty().then_some(()));
            assert_nothing_is_left(&book, child);
            assert_eq!(shared_memory(&running), [""; 0]);
        }
    }

    #[test]
    fn one_that_dies_is_reported_with_its_last_words() {
        for (engine, sleep) in SLEEPS {
            let Some((book, child, servers)) = stuck(engine, sleep) else { return };
            servers.into_iter().for_each(|server| _ = kill_process(server, Signal::KILL));
            Ran::wait_for(child).fails(&["chapter.md:", "log ends with"]);
            eventually(|| self::servers(&book).is_empty().then_some(()));
            book.assert_no_scratch();
        }
    }
}
