//! What a command, dialog or task may reach of the application. The rest it asks for with an [`Action`].

use std::cell::{Cell, Ref, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::Action;
use super::commands::{self, Command};
use super::keymap::Keymap;
use super::themes::Themes;
use crate::agent::Agent;
use crate::config::Config;
use crate::render::Theme;

/// Cheap to clone.
#[derive(Clone)]
pub struct Context {
    pub agent: Rc<Agent>,
    pub config: Rc<Config>,
    pub themes: Rc<Themes>,
    shared: Rc<Shared>,
}

/// Tasks run inside the event loop, which looks here before it sleeps. So nothing needs waking.
#[derive(Default)]
struct Shared {
    keymap: RefCell<Rc<Keymap>>,
    commands: RefCell<Vec<Command>>,
    actions: RefCell<VecDeque<Action>>,
    is_stale: Cell<bool>,
}

impl Context {
    pub fn new(agent: Rc<Agent>) -> Context {
        let config = agent.config().clone();
        let shared = Rc::new(Shared { commands: commands::built_in().into(), ..Shared::default() });
        Context { themes: Rc::new(Themes::new(config.clone())), agent, config, shared }
    }

    pub fn theme(&self) -> Rc<Theme> {
        self.themes.theme()
    }

    pub fn keymap(&self) -> Rc<Keymap> {
        self.shared.keymap.borrow().clone()
    }

    pub fn set_keymap(&self, keymap: Keymap) {
        self.shared.keymap.replace(Rc::new(keymap));
    }

    pub fn commands(&self) -> Ref<'_, [Command]> {
        Ref::map(self.shared.commands.borrow(), Vec::as_slice)
    }

    pub fn command(&self, name: &str) -> Option<Command> {
        self.commands().iter().find(|command| command.name.eq_ignore_ascii_case(name)).cloned()
    }

    /// Has the application act soon.
    pub fn send(&self, action: Action) {
        self.shared.actions.borrow_mut().push_back(action);
    }

    /// Runs `task` beside the interface, and acts on its outcome: an [`Action`], or a `Result` of one.
    pub fn spawn(&self, task: impl Future<Output: Into<Action>> + 'static) {
        let cx = self.clone();
        self.agent.executor().spawn(async move { cx.send(task.await.into()) }).detach();
    }

    /// For a task that has changed something on show. Input and actions redraw by themselves.
    pub fn redraw(&self) {
        self.shared.is_stale.set(true);
    }

    pub fn next_action(&self) -> Option<Action> {
        self.shared.actions.borrow_mut().pop_front()
    }

    pub fn take_redraw(&self) -> bool {
        self.shared.is_stale.take()
    }
}
