//! Lets the server's own `psql` print `\d` and its kin.
//!
//! `psql` must see what the author's session sees: its open transaction, its role and its
//! temporary tables. So `psql` connects to us, and we relay its queries over that session.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};

use postgres_protocol::message::backend::Message as Received;

use super::SOCKET;
use super::link::PostgresLink;
use super::wire::{Report, Wire, read_frame, send};
use crate::engine::server::process::{broken, until};
use crate::engine::server::results::Results;
use crate::process::keeper::with_bare_environment;
use crate::process::os::{Listener, Socket};
use crate::transcript::{Code, Error};

pub fn describe(
    link: &mut PostgresLink,
    command: &str,
    pattern: Option<&str>,
    is_expanded: bool,
    results: &mut Results,
) -> Result<Vec<u8>, Error> {
    let folder =
        link.server.setup.folders.short_lived().map_err(|error| link.server.process.lost(error))?;
    let (program, printed) =
        (link.server.setup.program.with_file_name("psql"), folder.path().join("printed"));
    let start = || {
        let (listener, output) =
            (Listener::bind(folder.path().join(SOCKET))?, File::create(&printed)?);
        let mut psql = Command::new(&program);
        with_bare_environment(&mut psql)
            .env("PGHOST", folder.path())
            .env("PGDATABASE", &link.login.database);
        psql.args(["--no-psqlrc", "--port=5432", "--username=postgres"])
            .args(is_expanded.then_some("--expanded"));
        // As a variable the pattern stays text. As an argument, its backticks would run a program.
        psql.args(pattern.map(|pattern| format!("--variable=pattern={pattern}")));
        psql.arg(format!(
            "--command={command}{}",
            if pattern.is_some() { " :pattern" } else { "" }
        ));
        io::Result::Ok((
            listener,
            psql.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn()?,
        ))
    };
    let (listener, mut psql) = start().map_err(|error| {
        Error::new(Code::Machine, format!("`{command}` needs `{}`: {error}", program.display()))
            .hint("install `psql` in the same folder as the PostgreSQL server program")
    })?;
    let relayed = accept(&listener, &mut psql, &link.wire)
        .map_err(broken)
        .and_then(|socket| relay(link, socket, results));
    drop(listener);
    let (status, printed) =
        (psql.wait().map_err(broken)?, std::fs::read(&printed).map_err(broken)?);
    relayed?;
    match status.success() {
        true => Ok([printed.trim_ascii_end(), b"\n"].concat()),
        false => Err(Error::new(Code::Exit, String::from_utf8_lossy(printed.trim_ascii()))),
    }
}

/// Greets `psql` as the server greeted us.
fn accept(listener: &Listener, psql: &mut Child, wire: &Wire) -> io::Result<Socket> {
    listener.set_nonblocking(true)?;
    let (mut socket, _) = until(|| {
        anyhow::ensure!(psql.try_wait()?.is_none(), "`psql` ended before it connected");
        Ok(listener.accept().ok())
    })
    .map_err(io::Error::other)?;
    socket.set_nonblocking(false)?;
    // The first message has no tag.
    read_frame(&mut [0].chain(&mut socket), 1 << 16)?;
    send(&socket, b'R', &[&[0; 4]])?;
    for (name, value) in &wire.settings {
        send(&socket, b'S', &[name.as_bytes(), &[0], value.as_bytes(), &[0]])?;
    }
    send(&socket, b'K', &[&[0; 8]])?;
    send(&socket, b'Z', &[&[wire.status]]).map(|()| socket)
}

/// Returns the first error that the server raises.
fn relay(link: &mut PostgresLink, mut psql: Socket, results: &mut Results) -> Result<(), Error> {
    let (mut result, limits) = (Ok(()), link.server.setup.rules.limits);
    while let Ok(Some(query)) = read_frame(&mut psql, limits.memory_bytes())
        && let [b'Q', _, _, _, _, sql @ .., 0] = &query[..]
    {
        let pass_back =
            |link: &mut PostgresLink, _: &mut Results| loop {
                match link.wire.receive(|frame| _ = psql.write_all(frame))? {
                    Received::ReadyForQuery(_) => return Ok(()),
                    Received::ErrorResponse(error) => {
                        let report = Report::of(error.fields());
                        result =
                            result.clone().and(Err(report
                                .error(&|session| PostgresLink::name_of(&link.server, session))));
                        if report.ends_session() {
                            link.wire.wait_for_exit();
                            return result.clone();
                        }
                    }
                    _ => {}
                }
            };
        link.watched(results, |link| link.wire.ask(sql), pass_back)?;
    }
    result
}
