//! Sets up MySQL as a reader has it, and starts servers on copies of its data folder.

mod background;
mod chores;
mod link;
mod reach;
mod resets;
mod server;
mod tables;
mod waits;
mod wire;

use std::path::{Path, PathBuf};

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use regex::regex;

use super::folder::{DATA, FolderImage, Folders, ServerFolder};
use super::process::{Process, about};
use super::{ADMIN, FIRST_DATABASE, Installation, Rules, pristine};
use crate::process::keeper::Stop;
use crate::process::os;
use crate::transcript::{Dialect, Version};
use server::MysqlImage;

const AUTHOR: &str = "root";
const SOCKET: &str = "socket";

/// The manual lists each of these.
const SETTINGS: &[&str] = &[
    "no-defaults",
    "skip-networking",
    "loose-mysqlx=OFF",
    "character-set-server=utf8mb4",
    "collation-server=utf8mb4_0900_ai_ci",
    "default-time-zone=+00:00",
    "local-infile=OFF",
    // With a binary log, only a superuser could make a trigger or a function.
    "skip-log-bin",
    // Stored statistics are renewed by the clock, so plans would depend on timing.
    "innodb-stats-persistent=OFF",
    // `background.rs` relies on these three.
    "innodb-stats-persistent-sample-pages=1000000000",
    "innodb-purge-rseg-truncate-frequency=1",
    "innodb-monitor-enable=purge_invoked,purge_undo_log_pages",
    // The data need not survive a crash.
    "innodb-flush-method=nosync",
    "innodb-flush-log-at-trx-commit=0",
    "innodb-doublewrite=OFF",
    "innodb-use-native-aio=OFF",
    "loose-innodb-redo-log-capacity=32M",
    // Making keys would take most of the time that a server needs to start.
    "tls-version=",
    "loose-auto-generate-certs=OFF",
    "loose-sha256-password-auto-generate-rsa-keys=OFF",
    "loose-caching-sha2-password-auto-generate-rsa-keys=OFF",
];

/// These are all the rights that a user can have on one database.
const DATABASE_RIGHTS: &str = "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, REFERENCES, INDEX, ALTER, \
    CREATE TEMPORARY TABLES, LOCK TABLES, EXECUTE, CREATE VIEW, SHOW VIEW, CREATE ROUTINE, ALTER ROUTINE, EVENT, TRIGGER";

/// What all the servers of a run have in common.
struct Setup {
    program: PathBuf,
    rules: Rules,
    folders: Arc<Folders>,
    /// The first server starts on the empty data folder, and measures it.
    empty_bytes: OnceLock<u64>,
}

impl Setup {
    fn variable_settings(&self) -> [String; 3] {
        [
            format!("partial-revokes={}", !self.rules.is_superuser),
            format!("secure-file-priv={}", if self.rules.is_superuser { "" } else { "NULL" }),
            format!("lower-case-table-names={}", if os::NAMES_HAVE_CASE { 0 } else { 2 }),
        ]
    }

    fn initialize(&self, accounts: &str) -> Result<FolderImage> {
        let folder = self.folders.fill(&FolderImage::default())?;
        let script = folder.path().join("accounts.sql");
        std::fs::write(&script, accounts)?;
        os::give_to_server_user(&script)?;
        let options = ["initialize-insecure".into(), format!("init-file={}", script.display())];
        let process = self.start(folder, &options)?;
        process.wait_for_end()?;
        process.folder.image()
    }

    fn start(&self, folder: ServerFolder, more: &[String]) -> Result<Process> {
        let places = [("datadir", DATA), ("tmpdir", ""), ("socket", SOCKET), ("pid-file", "pid")];
        let places = places
            .map(|(setting, name)| format!("{setting}={}", folder.path().join(name).display()));
        let mut others = self.variable_settings().to_vec();
        others.push(format!("max-connections={}", (self.rules.limits.clients + 10).max(151)));
        let settings = SETTINGS
            .iter()
            .copied()
            .chain(places.iter().chain(&others).chain(more).map(String::as_str));
        let arguments: Vec<_> = settings.map(|setting| format!("--{setting}")).collect();
        Process::start((Dialect::Mysql, &self.program), &arguments, folder, Stop::Kill)
    }

    /// Gives the author the rights of a hosted database's administrator, or else leaves them all.
    fn script(&self, version: &semver::Version) -> String {
        let mut script = format!(
            "CREATE DATABASE {FIRST_DATABASE} COLLATE utf8mb4_0900_ai_ci;
             CREATE USER {ADMIN}@localhost;
             GRANT ALL ON *.* TO {ADMIN}@localhost WITH GRANT OPTION;\n"
        );
        if !self.rules.is_superuser {
            let any_definer = if (version.major, version.minor) < (8, 2) {
                "SET_USER_ID"
            } else {
                "SET_ANY_DEFINER"
            };
            script += &format!(
                "DROP USER {AUTHOR}@localhost;
                 CREATE USER {AUTHOR}@localhost;
                 GRANT {DATABASE_RIGHTS}, RELOAD, PROCESS, SHOW DATABASES, REPLICATION CLIENT, CREATE USER, \
                   CREATE ROLE, DROP ROLE, ROLE_ADMIN, CONNECTION_ADMIN, SESSION_VARIABLES_ADMIN, XA_RECOVER_ADMIN, \
                   SHOW_ROUTINE, {any_definer} ON *.* TO {AUTHOR}@localhost WITH GRANT OPTION;\n"
            );
            let writes = "INSERT, UPDATE, DELETE, CREATE, DROP, REFERENCES, INDEX, ALTER, CREATE TEMPORARY TABLES, \
                LOCK TABLES, CREATE VIEW, CREATE ROUTINE, ALTER ROUTINE, EVENT, TRIGGER";
            for own in ["mysql", "sys", "performance_schema"] {
                script += &format!("REVOKE {writes} ON {own}.* FROM {AUTHOR}@localhost;\n");
            }
        }
        script
    }
}

fn version_of(program: &Path) -> Result<semver::Version> {
    let about = about(program, &["--no-defaults", "--version"])?;
    ensure!(
        !about.contains("MariaDB"),
        "this is MariaDB, which is not supported because its locks and errors differ from MySQL's: {about}"
    );
    let number =
        regex!(r"Ver (\d+\.\d+\.\d+)").captures(&about).and_then(|found| found[1].parse().ok());
    number.with_context(|| format!("`{}` does not give its version: {about}", program.display()))
}

pub fn install(program: &Path, rules: Rules) -> Result<Installation> {
    let (version, folders) = (
        version_of(program)?,
        Folders::new(&["data/ibtmp1", "data/#innodb_temp"], "#innodb_redo", &rules.limits)?,
    );
    let setup = Setup { program: program.into(), rules, folders, empty_bytes: OnceLock::new() };
    let accounts = setup.script(&version);
    let recipe = [
        version.to_string(),
        SETTINGS.join(" "),
        setup.variable_settings().join(" "),
        accounts.clone(),
    ];
    let folder = pristine::folder(&setup.folders, (program, rules), &recipe, || {
        setup.initialize(&accounts)
    })?;
    Ok(Installation {
        image: Arc::new(MysqlImage::new(Arc::new(setup), folder)),
        version: Version { dialect: Dialect::Mysql, number: version.to_string() },
        most_copies: 4,
        may_pin: false,
        chooses_among_waiters: true,
    })
}
