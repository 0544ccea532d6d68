//! Output and plain questions outside the interface.

use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};

pub use crate::term::text::inert;

/// Writes to standard output. A reader that has left is no error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(inert(text).as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

/// Writes a line to standard error.
pub fn warn(message: &str) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(format!("pith: {}\n", inert(message)).as_bytes());
}

/// Reads a line. The question is shown only to a person.
pub fn ask(question: &str) -> Result<String> {
    if io::stdin().is_terminal() {
        write!(io::stderr(), "{} ", inert(question))?;
    }
    let mut line = String::new();
    io::stdin().read_line(&mut line).context("cannot read the answer")?;
    Ok(line.trim_start_matches('\u{feff}').trim().into())
}
