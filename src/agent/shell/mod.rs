//! Shell commands: those of the model's `bash` tool, and those that the user runs with `!`.
//!
//! A command is over when its shell exits, or when it is stopped together with all that it started. A job that it
//! leaves in the background does not hold it up.

mod capture;
mod clean;
mod group;
mod pump;
mod sentry;

use std::env;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use smol::channel::{Sender, bounded};
use smol::{Timer, future};

pub use capture::{Capture, Captured, Cut, Tail};
pub use clean::Cleaner;
pub(super) use group::Group;
pub use group::kill_all;
use pump::Pump;

use super::{Agent, Cancel, Event, Job};
use crate::config::{file, paths};
use crate::session::{BashExecution, Extra, Message, now_ms};

/// What only the model's commands are told.
const SESSION_VARIABLES: [&str; 5] =
    ["PI_SESSION_ID", "PI_SESSION_FILE", "PI_PROVIDER", "PI_MODEL", "PI_REASONING_LEVEL"];

/// Linux refuses an argument of 128 KiB, which a command with a here-document can reach.
const ARGUMENT_LIMIT: usize = 100 << 10;

pub(super) struct Command<'a> {
    pub text: &'a str,
    pub by_model: bool,
    /// In seconds. Without one, `bashTimeout` holds.
    pub timeout: Option<f64>,
    pub stop: &'a Cancel,
    pub progress: &'a dyn Fn(Arc<Tail>) -> Event,
    pub stream: Option<Sender<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    Exited(i32),
    TimedOut { seconds: f64 },
    Aborted,
}

impl Ending {
    /// What to say about it, unless all went well.
    pub fn complaint(self) -> Option<String> {
        match self {
            Self::Exited(0) => None,
            Self::Exited(code) => Some(format!("Command exited with code {code}")),
            Self::TimedOut { seconds } => Some(format!("Command timed out after {seconds} seconds")),
            Self::Aborted => Some("Command aborted".into()),
        }
    }
}

impl Agent {
    /// Runs a command for the user, and stores it with its output. `stream` gets all of the output as it comes.
    /// The future must be run to its end: [`Self::abort_shell`] brings that about.
    pub async fn shell(&self, text: &str, hidden: bool, stream: Option<Sender<String>>) -> Result<Arc<Message>> {
        ensure!(!self.shell_running(), "A command is running already.");
        let job = Job::default();
        self.shell.replace(Some(job.clone()));
        self.emit(Event::ShellStart { command: text.into(), hidden_from_model: hidden });
        let progress = &Event::ShellProgress;
        let command = Command { text, by_model: false, timeout: None, stop: &job.stop, progress, stream };
        let outcome = match self.extensions.run_shell(&command, hidden).await.transpose() {
            Some(outcome) => outcome,
            None => self.execute(command).await,
        };
        let (captured, ending) = outcome.unwrap_or_else(|error| {
            // The code that a shell gives for a command that it cannot start.
            (Captured { text: format!("{error:#}"), cut: None }, Ending::Exited(126))
        });
        let message = Arc::new(Message::BashExecution(record(text, hidden, captured, ending)));
        self.deferred.borrow_mut().push(message.clone());
        self.shell.take();
        self.emit(Event::ShellEnd(message.clone()));
        if !self.is_busy() {
            self.store_deferred();
        }
        job.over.cancel();
        Ok(message)
    }

    pub fn shell_running(&self) -> bool {
        self.shell.borrow().is_some()
    }

    pub fn abort_shell(&self) {
        self.shell.borrow().iter().for_each(|job| job.stop.cancel());
    }

    pub(super) fn store_deferred(&self) {
        for message in self.deferred.take() {
            self.record_model();
            self.session_mut().append_message(message.clone());
            if let Message::Custom(_) = *message {
                self.emit(Event::Message(message));
            }
        }
        self.report_session_warnings();
    }

    pub(super) async fn execute(&self, command: Command<'_>) -> Result<(Captured, Ending)> {
        let process = self.process_for(&command)?;
        let shell = PathBuf::from(process.get_program());
        let (over, running) = io::pipe()?;
        let (group, output) = Group::spawn(process).with_context(|| format!("Cannot start {}", shell.display()))?;
        let (progress, reports) = bounded(1);
        let pump = Pump { output, over, progress, stream: command.stream.clone() };
        let pump = smol::unblock(|| pump.run());

        let report = async {
            while let Ok(tail) = reports.recv().await {
                self.emit((command.progress)(tail.into()));
                self.subscribers.room().await;
            }
            future::pending().await
        };
        let seconds = command.timeout.or(self.config.settings().bash_timeout.map(|seconds| seconds as f64));
        let time_out = async {
            let seconds = seconds.unwrap_or(f64::INFINITY);
            Duration::try_from_secs_f64(seconds).map_or_else(|_| Timer::never(), Timer::after).await;
            Ok(Ending::TimedOut { seconds })
        };
        let exit = async { group.exit_code().await.map(Ending::Exited) };
        let ending = command.stop.unless_cancelled(future::or(exit, future::or(time_out, report))).await;
        let ending = ending.unwrap_or(Ok(Ending::Aborted));
        if !matches!(ending, Ok(Ending::Exited(_))) {
            group.kill();
        }

        drop(running);
        let unblock_stream = async {
            command.stop.wait().await;
            command.stream.as_ref().map(Sender::close);
            future::pending().await
        };
        let (captured, held) = future::or(pump, unblock_stream).await?;
        if let (Some(mut pipe), Ok(Ending::Exited(_))) = (held, &ending) {
            // A server that was left running would die of a closed pipe at its next line of output.
            let drain = move || drop((io::copy(&mut pipe, &mut io::sink()), group));
            std::thread::Builder::new().spawn(drain)?;
        }
        Ok((captured, ending?))
    }

    fn process_for(&self, command: &Command) -> Result<process::Command> {
        let (settings, cwd) = (self.config.settings(), self.config.cwd());
        let (path, mut process) = (search_path(), process::Command::new(program(&settings)));
        let prefix = settings.shell_command_prefix.as_ref().map_or(String::new(), |prefix| format!("{prefix}\n"));
        let dir = starting_dir(&cwd, command.text)?;
        process.arg("-c").arg(as_argument(prefix + command.text)?).current_dir(&dir).env("PWD", &dir);
        let own_tools = self.config.agent_dir().join("bin");
        process.env("PATH", env::join_paths([own_tools].into_iter().chain(env::split_paths(&path))).unwrap_or(path));
        for (name, value) in SESSION_VARIABLES.into_iter().zip(self.session_variables()) {
            match value.filter(|_| command.by_model) {
                Some(value) => process.env(name, value),
                None => process.env_remove(name),
            };
        }
        Ok(process)
    }

    fn session_variables(&self) -> [Option<OsString>; 5] {
        let (session, model) = (self.session(), self.model());
        [
            Some(session.id().into()),
            session.path().map(Into::into),
            model.as_ref().map(|model| (&model.provider).into()),
            model.as_ref().map(|model| (&model.id).into()),
            Some(self.thinking_level().name().into()),
        ]
    }
}

/// `script`, or if that is too long, one that runs it from a private file and removes the file.
fn as_argument(script: String) -> Result<String> {
    if script.len() <= ARGUMENT_LIMIT {
        return Ok(script);
    }
    let path = file::keep_aside("pith-", ".sh", script.as_bytes()).context("Cannot save so long a command")?;
    let path = path.to_string_lossy();
    Ok(format!("eval \"$(cat {0}; rm -f {0})\"", shlex::try_quote(&path)?))
}

fn default_shell(path: &OsString) -> PathBuf {
    let dirs = [PathBuf::from("/bin")].into_iter().chain(env::split_paths(path).filter(|dir| dir.is_absolute()));
    dirs.map(|dir| dir.join("bash")).find(|bash| bash.is_file()).unwrap_or_else(|| "/bin/sh".into())
}

/// Where a command starts. With the working directory gone, only one that begins by going elsewhere can run.
fn starting_dir(cwd: &Path, command: &str) -> Result<PathBuf> {
    if cwd.is_dir() {
        return Ok(cwd.into());
    }
    let elsewhere = match &shlex::split(command.split("&&").next().unwrap_or_default()).unwrap_or_default()[..] {
        [cd, dir] if cd == "cd" => Some(paths::expand_home(dir)).filter(|dir| dir.is_absolute() && dir.is_dir()),
        _ => None,
    };
    elsewhere.with_context(|| {
        format!(
            "The working directory {} no longer exists. To run a command, begin it with `cd /some/directory &&`.",
            cwd.display()
        )
    })
}

fn record(command: &str, hidden: bool, captured: Captured, ending: Ending) -> BashExecution {
    let Captured { text: mut output, cut } = captured;
    if let (Ending::TimedOut { .. }, Some(complaint)) = (ending, ending.complaint()) {
        output = format!("{}\n\n{complaint}", output.trim_end()).trim_start_matches('\n').into();
    }
    let file = cut.map(|cut| cut.file);
    BashExecution {
        command: command.into(),
        output,
        exit_code: if let Ending::Exited(code) = ending { Some(code) } else { None },
        cancelled: !matches!(ending, Ending::Exited(_)),
        truncated: file.is_some(),
        full_output_path: file.iter().flatten().next().map(|path| path.display().to_string()),
        timestamp: now_ms(),
        exclude_from_context: hidden,
        extra: Extra::from_iter(file.and_then(Result::err).map(|error| ("fullOutputError".into(), error.into()))),
    }
}

/// The shell that runs commands.
pub fn program(settings: &crate::config::Settings) -> PathBuf {
    settings.shell_path.as_ref().map_or_else(|| default_shell(&search_path()), paths::expand_home)
}

fn search_path() -> OsString {
    env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into())
}
