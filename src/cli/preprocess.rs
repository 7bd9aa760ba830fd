//! With no subcommand, mdBook is calling, and standard output belongs to the protocol.

use std::io::{self, BufWriter, IsTerminal, Read, Write};

use anyhow::Result;

use serde_json::Value;

use super::{Exit, summary};
use crate::book::{Book, HOW_TO_ACCEPT, Wanted};
use crate::mdbook::protocol::Input;
use crate::process::os;

pub fn run() -> Result<()> {
    if io::stdin().is_terminal() {
        return Err(
            Exit::WrongCall("no command was given; see `mdbook-sqlite --help`".into()).into()
        );
    }
    let mut json = Vec::new();
    io::stdin().read_to_end(&mut json)?;
    let input = Input::parse(&json).map_err(|error| Exit::WrongCall(format!("{error:#}")))?;
    drop(json);
    if let Some(warning) = input.version_warning() {
        eprintln!("warning: {warning}");
    }
    std::thread::spawn(exit_when_mdbook_does);
    let book = preprocess(input)?;
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    serde_json::to_writer(&mut output, &book).map_err(io::Error::from)?;
    Ok(output.flush()?)
}

pub fn preprocess(mut input: Input) -> Result<Value> {
    let book = Book::new(
        input.settings()?,
        input.purpose(),
        Wanted::Pages { renderer: input.renderer().into() },
    );
    let processed = book.process(&input.take_chapters(), None)?;
    summary::conclude(&processed, HOW_TO_ACCEPT)?;
    Ok(input.into_book(processed))
}

/// If mdBook is killed, its end of our output closes. Our own exit then ends the workers.
fn exit_when_mdbook_does() {
    if os::wait_for_output_to_close() {
        std::process::exit(1);
    }
}
