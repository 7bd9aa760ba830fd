//! A server that is started with none of the product's code, and its real client.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

pub struct Packaged {
    server: Child,
    is_postgres: bool,
    folder: TempDir,
}

impl Packaged {
    /// `engine` is `postgres` or `mysql`. As the product's servers do, this one never syncs.
    pub fn start(engine: &str) -> Self {
        const NOBODY: u32 = 65534;
        let folder = tempfile::tempdir().unwrap();
        let command = |line: &str| {
            let line = line.replace("HERE", folder.path().to_str().unwrap());
            let mut words = line.split_whitespace();
            let mut command = Command::new(words.next().unwrap());
            command.args(words).current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null());
            if geteuid().is_root() {
                std::os::unix::fs::chown(&folder, Some(NOBODY), None).unwrap();
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        let is_postgres = engine == "postgres";
        let (install, serve) = match is_postgres {
            true => (
                "initdb data --no-sync --username=postgres --encoding=UTF8 --locale=C --locale-provider=icu --icu-locale=en-US",
                "postgres -D data -k HERE -c listen_addresses= -c fsync=off -c full_page_writes=off",
            ),
            false => (
                "mysqld --no-defaults --datadir=HERE/data --initialize-insecure",
                "mysqld --no-defaults --datadir=HERE/data --socket=HERE/socket --skip-networking --mysqlx=OFF --skip-log-bin \
                 --innodb-flush-method=nosync --innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=OFF",
            ),
        };
        assert!(command(install).status().unwrap().success());
        let mut packaged = Self { server: command(serve).spawn().unwrap(), is_postgres, folder };
        let first_database = if is_postgres { "postgres" } else { "mysql" };
        let create = [if is_postgres { "-c" } else { "-e" }, "CREATE DATABASE book"];
        while !packaged.client(first_database).args(create).output().unwrap().status.success() {
            assert!(packaged.server.try_wait().unwrap().is_none(), "{engine} did not start");
            std::thread::sleep(Duration::from_millis(20));
        }
        packaged
    }

    /// The server's socket is here.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The client prints bare rows, with tabs between their cells, and stops at an error.
    pub fn client(&self, database: &str) -> Command {
        let folder = self.folder().display();
        let mut command = Command::new(if self.is_postgres { "psql" } else { "mysql" });
        match self.is_postgres {
            true => command.args([
                "-XqAt",
                "-F\t",
                "-vON_ERROR_STOP=1",
                "-Upostgres",
                "-p5432",
                &format!("-h{folder}"),
            ]),
            false => command.args([
                "--no-defaults",
                "-N",
                "--commands",
                "--default-character-set=utf8mb4",
                "-uroot",
                &format!("-S{folder}/socket"),
            ]),
        };
        command.arg(database);
        command
    }
}

impl Drop for Packaged {
    fn drop(&mut self) {
        let signal = if self.is_postgres { Signal::QUIT } else { Signal::KILL };
        _ = kill_process(Pid::from_child(&self.server), signal);
        _ = self.server.wait();
    }
}
