//! Puts a database's own files back under a running server, so that it can run many orders of a race.
//!
//! The server caches pages by their file's number. So each table, index and sequence gets its saved
//! bytes under a new number, as CLUSTER would give it one. Every row is then in its old place.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::Result;
use regex::regex;

use super::server::Postgres;
use super::wire::Wire;
use crate::engine::Obstacle;
use crate::engine::server::folder::DATA;
use crate::engine::server::process::Process;
use crate::engine::server::resets::{obstacle_in, words};
use crate::process::os;
use crate::script::lex::{self, is_in};
use crate::transcript::Dialect;

/// Past these sizes, a new server is as quick.
const MOST_BYTES: u64 = 32 << 20;
const MOST_RELATIONS: usize = 1_000;
/// Used files cannot be removed while the server may write to them, so it ends after this much.
const MOST_FILES_MADE: usize = 8_000;
const MOST_BYTES_DISCARDED: u64 = 256 << 20;
/// The server's own numbers start at 16384, and never get this far.
const FIRST_NUMBER: usize = 3_000_000_000;
const FORKS: [&str; 4] = ["", "_fsm", "_vm", "_init"];

/// Says whether SQL with this word could see a server's past, or leave what no reset would find.
fn is_telling(word: &str) -> bool {
    let is_harmless = regex!(r"(?i)^pg_(catalog|typeof|sleep\w*|(try_)?advisory\w*)$");
    let words = "xmin xmax xid mxid_age information_schema execute prepare vacuum analyze analyse \
        explain listen notify";
    regex!(r"(?i)^(pg|txid)_|_to_xml|^(lo_(create?|from_bytea)|ts_stat|ts_rewrite)$").is_match(word)
        && !is_harmless.is_match(word)
        || is_in(word, words)
}

pub struct Stash {
    admin: Wire,
    relations: Vec<Relation>,
    files_made: usize,
    /// The server had counted this many writes to its catalogs when the files were saved.
    catalog_writes: Vec<Vec<String>>,
    /// DISCARD ALL is sure to make a session as good as new.
    pub keeps_sessions: bool,
}

struct Relation {
    /// The name of each fork's file starts with this path.
    path: PathBuf,
    forks: Vec<(&'static str, Vec<u8>)>,
}

impl Relation {
    fn file(&self, fork: &str) -> PathBuf {
        let mut path = self.path.clone().into_os_string();
        path.push(fork);
        path.into()
    }

    fn read(path: PathBuf) -> Result<Self> {
        let mut relation = Self { path, forks: Vec::new() };
        for fork in FORKS {
            match fs::read(relation.file(fork)) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                bytes => relation.forks.push((fork, bytes?)),
            }
        }
        Ok(relation)
    }

    fn bytes_on_disk(&self) -> u64 {
        FORKS.iter().filter_map(|fork| Some(self.file(fork).metadata().ok()?.len())).sum()
    }

    fn write_as(&mut self, number: usize) -> Result<()> {
        self.path.set_file_name(number.to_string());
        for (fork, bytes) in &self.forks {
            fs::write(self.file(fork), bytes)?;
            os::give_to_server_user(&self.file(fork))?;
        }
        Ok(())
    }
}

impl Stash {
    pub fn make(
        server: &Postgres,
        database: &str,
        statements: &[String],
    ) -> Result<Result<Self, Obstacle>> {
        let refuse = |reason: &str| Ok(Err(Obstacle(reason.into())));
        // Looking at a table would wait for such a transaction's locks.
        if !server.admin("postgres")?.texts("TABLE pg_prepared_xacts")?.is_empty() {
            return refuse("there is a prepared transaction");
        }
        let Ok(mut admin) = server.admin(database) else {
            return refuse("its database does not accept connections");
        };
        let definitions = admin.texts(include_str!("sql/definitions.sql"))?.concat();
        let server_kind = (Dialect::Postgres, server.setup.rules);
        if let Some(obstacle) = obstacle_in(server_kind, statements, &definitions, is_telling) {
            return Ok(Err(obstacle));
        }
        let rows = admin.texts(
            "SELECT oid, pg_relation_filepath(oid), pg_relation_size(oid) FROM pg_class
             WHERE oid >= 16384 AND relfilenode <> 0",
        )?;
        let bytes = rows.iter().map(|row| row[2].parse::<u64>()).sum::<Result<u64, _>>()?;
        if rows.len() > MOST_RELATIONS || bytes > MOST_BYTES {
            return refuse("its database has over 32 MB, or over 1,000 tables and indexes");
        }
        let data = server.process.path(DATA);
        let relations = rows.iter().map(|row| Relation::read(data.join(&row[1])));
        let relations = relations.collect::<Result<_>>()?;

        let ids = Vec::from_iter(rows.iter().map(|row| row[0].as_str())).join(",");
        let catalogs = "SELECT array_agg(oid) FROM pg_class WHERE oid < 16384 AND relkind = 'r'";
        let catalogs = admin.texts(catalogs)?.concat().concat();
        admin.texts(&format!(
            "SET track_counts = off; SET enable_seqscan = off;
             PREPARE renumber(bigint) AS UPDATE pg_class
               SET relfilenode = $1 + array_position('{{{ids}}}'::oid[], oid) - 1 WHERE oid = ANY ('{{{ids}}}');
             PREPARE catalog_writes AS SELECT sum(pg_stat_get_tuples_inserted(id)
               + pg_stat_get_tuples_updated(id) + pg_stat_get_tuples_deleted(id))
               FROM unnest('{catalogs}'::oid[]) AS id"
        ))?;
        // A setting with a dot in its name stays defined, and a seed stays set.
        let all = [statements, &definitions].concat();
        let marks_session = words(Dialect::Postgres, &all)
            .any(|word| is_in(word, "set_config setseed seed"))
            || statements.iter().any(|sql| {
                let mut code = lex::code_in(Dialect::Postgres, sql).map(|(_, token)| token);
                code.next().is_some_and(|first| {
                    is_in(first, "do") || is_in(first, "set reset") && sql.contains('.')
                })
            });
        let keeps_sessions =
            !marks_session && admin.texts(include_str!("sql/lasting_plans.sql"))?.is_empty();
        let catalog_writes = admin.texts("EXECUTE catalog_writes")?;
        Ok(Ok(Self { admin, relations, files_made: 0, catalog_writes, keeps_sessions }))
    }

    /// Puts the files back, and returns true, if nothing else has changed. No session may be in use.
    pub fn restore(&mut self, process: &Process) -> Result<bool> {
        let bytes = self.relations.iter().map(Relation::bytes_on_disk).sum();
        let discarded = process.discarded_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if self.files_made > MOST_FILES_MADE || discarded > MOST_BYTES_DISCARDED {
            return Ok(false);
        }
        let first = FIRST_NUMBER + self.files_made;
        self.files_made += self.relations.len();
        (first..).zip(&mut self.relations).try_for_each(|(number, own)| own.write_as(number))?;
        let writes =
            self.admin.texts(&format!("EXECUTE catalog_writes; EXECUTE renumber({first})"))?;
        Ok(writes == self.catalog_writes)
    }
}
