//! A shell that outlives pith by a moment, to end the commands that a crash or `SIGKILL` would leave running.
//!
//! It is told the process groups whenever they change, and kills the last that it heard of when its input closes.

use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use rustix::process::Pid;

const SCRIPT: &str = "while read -r line; do groups=$line; done; kill -9 $groups";

/// Starts the sentry if need be. Without one, commands run all the same.
pub fn watch(leaders: &[Pid]) {
    static INPUT: OnceLock<io::Result<PipeWriter>> = OnceLock::new();
    if let Ok(mut input) = INPUT.get_or_init(start).as_ref() {
        let groups = String::from_iter(leaders.iter().map(|leader| format!("-{} ", leader.as_raw_pid())));
        let _ = input.write_all((groups + "\n").as_bytes());
    }
}

fn start() -> io::Result<PipeWriter> {
    let (reader, writer) = io::pipe()?;
    let mut shell = Command::new("/bin/sh");
    // In a group of its own, it survives a signal to pith's.
    shell.args(["-c", SCRIPT]).process_group(0).env_clear().current_dir("/");
    shell.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(|_| writer)
}
