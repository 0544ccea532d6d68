//! The interactive application.
//!
//! `app` holds the state and runs the loop. Each feature is a function that takes a [`Context`] and answers with an
//! [`Action`], reached from a row of the table of [`commands`] or of the [`keymap`].

mod action;
mod app;
pub mod bench;
mod chrome;
pub mod commands;
pub mod completion;
mod consent;
pub(crate) mod console;
mod context;
pub mod dialog;
pub mod editor;
pub mod extension;
mod kept;
pub mod keymap;
mod line_mode;
mod mcp;
mod models;
mod prompt;
pub(crate) mod resources;
pub mod sessions;
mod settings;
mod standalone;
pub(crate) mod themes;
pub mod transcript;
mod view;
mod watch;

use std::rc::Rc;

use anyhow::Result;

pub use action::Action;
pub use context::Context;
pub use line_mode::is_dumb;
pub use standalone::ask;

use crate::agent::{self, Agent};
use console::front::Front;

/// What the command line adds to the agent.
#[derive(Default)]
pub struct Start {
    /// The first prompts.
    pub inputs: Vec<agent::Input>,
    /// What was typed while a question held the terminal. It goes to the editor.
    pub typed_ahead: Vec<crate::term::Input>,
    pub warnings: Vec<String>,
    /// Open the header, whatever the settings say.
    pub verbose: bool,
    /// Whether to start in the session picker. The inputs then wait for its answer.
    pub picks_session: bool,
}

/// Runs until the user quits. Without a `front` it runs in line mode.
pub fn run(agent: Rc<Agent>, front: Option<Front>, start: Start) -> Result<()> {
    let cx = Context::new(agent.clone());
    extension::judge_flags(&cx);
    match front {
        Some(front) => app::App::new(cx, front, start)?.run(),
        None => line_mode::run(cx, start),
    }?;
    agent.extensions().check_flags()
}

/// Asks for a model if there is none, and for a session if wanted. Returns the inputs, unless they wait for that.
fn open_first_dialogs(cx: &Context, inputs: Vec<agent::Input>, picks_session: bool) -> Vec<agent::Input> {
    if cx.agent.model().is_none() && !cx.agent.is_replay() {
        cx.send(models::first_start(cx));
    }
    if !picks_session {
        return inputs;
    }
    cx.send(sessions::pick_at_start(cx, inputs));
    Vec::new()
}
