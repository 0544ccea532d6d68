//! The interface for `TERM=dumb` and screen readers: lines in, lines out, and not one escape sequence.
//!
//! The terminal stays in its own line editing. The transcript is printed as it becomes final.

use std::io::{self, BufRead, BufReader, Write};

use anyhow::Result;
use async_signal::{Signal, Signals};
use smol::future;
use smol::stream::StreamExt;

use super::dialog::{Dialog, Env};
use super::transcript::{Level, Look, Transcript};
use super::view::Scrollback;
use super::{Action, Context, Start};
use crate::agent::{self, Delivery, Event};
use crate::session::Message;
use crate::term::{self, Canvas};

const DIALOG_ROWS: usize = 200;

enum Happening {
    Agent(Event),
    Typed(String),
    Interrupt,
    Action(Action),
}

struct LineMode {
    cx: Context,
    transcript: Transcript,
    scrollback: Scrollback,
    /// Whether the cursor stands after the prompt's sign.
    is_prompting: bool,
    is_quitting: bool,
}

pub fn run(cx: Context, start: Start) -> Result<()> {
    let (agent, events) = (cx.agent.clone(), cx.agent.subscribe());
    let transcript = Transcript::new(Look { width: width(), ..super::app::look(&cx, None) });
    let mut mode = LineMode { cx, transcript, scrollback: Scrollback::new(), is_prompting: false, is_quitting: false };
    mode.transcript.load(agent.session().branch());
    let greeting = format!("pith {}. Ctrl+C stops a reply, Ctrl+D quits.", env!("CARGO_PKG_VERSION"));
    mode.transcript.notice(Level::Info, &greeting);
    let problems = [mode.cx.config.problems(), agent.registry().problems(), start.warnings].concat();
    problems.iter().for_each(|problem| mode.transcript.notice(Level::Warning, problem));
    agent.extensions().start(std::rc::Rc::new(agent::extension::Unattended("print")), async {});
    start.inputs.into_iter().for_each(|input| mode.prompt(input, Delivery::FollowUp));

    let mut signals = Signals::new([Signal::Int, Signal::Term, Signal::Hup])?;
    let mut lines = smol::Unblock::new(BufReader::new(io::stdin()).split(b'\n'));
    smol::block_on(agent.executor().run(async {
        while !mode.is_quitting && mode.print().is_ok() {
            let typed = async {
                let line = lines.next().await.and_then(Result::ok);
                line.map_or(Happening::Action(Action::Quit), |line| {
                    Happening::Typed(String::from_utf8_lossy(&line).into())
                })
            };
            let signal = async {
                let is_interrupt = matches!(signals.next().await, Some(Ok(Signal::Int)));
                if is_interrupt { Happening::Interrupt } else { Happening::Action(Action::Quit) }
            };
            let own = future::or(async { Happening::Agent(events.next().await) }, async {
                Happening::Action(mode.cx.action().await)
            });
            let happening = future::or(signal, future::or(own, typed)).await;
            mode.on(happening);
        }
        agent.shutdown().await;
    }));
    // With no editor to put them back into, they are left on the screen.
    let unsent: String =
        agent.take_queued().iter().map(|queued| format!("Not sent: {}\n", queued.input.text)).collect();
    _ = writeln!(io::stdout(), "\n{}", term::text::inert(&unsent).trim_end());
    Ok(())
}

impl LineMode {
    fn on(&mut self, happening: Happening) {
        let agent = &self.cx.agent;
        match happening {
            Happening::Agent(Event::BranchChanged) => {
                self.transcript.clear();
                self.transcript.load(agent.session().branch());
                self.scrollback = Scrollback::new();
            }
            Happening::Agent(Event::Warning(text)) => self.transcript.notice(Level::Warning, &text),
            // The terminal has echoed it.
            Happening::Agent(Event::Message(message)) if matches!(*message, Message::User(_)) && !agent.is_replay() => {
            }
            Happening::Agent(event) => self.transcript.apply(&event),
            Happening::Typed(line) => self.submit(line.trim()),
            Happening::Interrupt if agent.is_busy() => agent.abort(),
            Happening::Interrupt => agent.abort_shell(),
            Happening::Action(action) => self.apply(action),
        }
    }

    fn submit(&mut self, line: &str) {
        self.is_prompting = false;
        let command =
            line.strip_prefix('/').filter(|typed| self.cx.command(typed.split(' ').next().unwrap_or(typed)).is_some());
        if let Some(command) = command {
            self.apply(self.cx.run_command(command));
        } else if let Some(script) = line.strip_prefix('!') {
            let (agent, is_hidden, script) =
                (self.cx.agent.clone(), script.starts_with('!'), script.trim_start_matches('!').to_owned());
            self.cx.spawn(async move { agent.shell(&script, is_hidden, None).await.map(drop) });
        } else if !line.is_empty() {
            self.prompt(agent::Input { text: line.into(), ..Default::default() }, Delivery::Steer);
        }
    }

    fn prompt(&self, input: agent::Input, delivery: Delivery) {
        let agent = self.cx.agent.clone();
        self.cx.start(async move { agent.prompt(input, Some(delivery)).await.map(drop) });
    }

    fn apply(&mut self, action: Action) {
        match action {
            Action::Many(actions) => actions.into_iter().for_each(|action| self.apply(action)),
            Action::Command(line) => self.apply(self.cx.run_command(&line)),
            Action::OpenDialog(dialog) => self.show(dialog),
            Action::Info(text) | Action::Flash(text) => self.transcript.notice(Level::Info, &text),
            Action::Warning(text) => self.transcript.notice(Level::Warning, &text),
            Action::Error(text) => self.transcript.notice(Level::Error, &text),
            Action::Copy(_) | Action::Lend(..) | Action::Detach => {
                self.transcript.notice(Level::Error, "That needs a full terminal.")
            }
            Action::Inspect(look) => look(&self.cx, ""),
            Action::Quit => self.is_quitting = true,
            _ => {}
        }
    }

    /// A dialog can be read here, but not answered.
    fn show(&mut self, mut dialog: Box<dyn Dialog>) {
        let env = Env { theme: &self.cx.theme(), keymap: &self.cx.keymap() };
        let height = dialog.height(width(), env).min(DIALOG_ROWS);
        let (mut rows, _) = term::sketch(width() - 2, height, |canvas| dialog.draw(canvas, env));
        rows.push("A choice cannot be made in line mode: give it to the command as an argument.".into());
        self.transcript.notice(Level::Info, rows.join("\n"));
    }

    fn print(&mut self) -> io::Result<()> {
        let lines = self.scrollback.take_finished(&self.transcript, &self.cx.theme(), width(), usize::MAX);
        let draw = |canvas: &mut Canvas| lines.iter().enumerate().for_each(|(y, line)| _ = canvas.line(0, y, line));
        let mut text: String = term::sketch(width(), lines.len(), draw).0.into_iter().map(|row| row + "\n").collect();
        if !text.is_empty() && std::mem::take(&mut self.is_prompting) {
            text.insert(0, '\n');
        }
        if !self.cx.agent.is_busy()
            && !self.cx.agent.shell_running()
            && !std::mem::replace(&mut self.is_prompting, true)
        {
            text += "> ";
        }
        io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
    }
}

fn width() -> usize {
    rustix::termios::tcgetwinsize(io::stdout())
        .ok()
        .map(|size| size.ws_col.into())
        .filter(|cols| *cols >= 20)
        .unwrap_or(80)
}
