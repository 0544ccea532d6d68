//! What Enter does with the draft: run it in the shell, run it as a command, or give it to the agent.

use super::{Prompt, Request, inline, input_of, text_of};
use crate::agent::{self, Delivery};
use crate::config::resources::SKILL_PREFIX;
use crate::ui::completion::CommandName;
use crate::ui::editor::Text;
use crate::ui::keymap::KeyAction;
use crate::ui::{Action, Context};

/// A longer first word is no attempt at a command.
const MAX_NAME_BYTES: usize = 100;

/// Commands of other programs, and what does their job here.
const SYNONYMS: [(&str, &str); 6] = [
    ("clear", "new"),
    ("reset", "new"),
    ("exit", "quit"),
    ("config", "settings"),
    ("theme", "settings"),
    ("cost", "session"),
];

impl Prompt {
    pub(super) fn submit(&mut self, delivery: Delivery) -> Option<Action> {
        self.completion.close();
        let draft = self.editor.text().trimmed();
        let input = input_of(&draft);
        if input.text.trim().is_empty() {
            return None;
        }
        if let Some((start, hidden)) = self.shell_command() {
            return self.run_in_shell(start, hidden);
        }
        // A paste of several lines is a prompt, whatever it starts with.
        let pasted = draft.is_pasted(0);
        if let Some(typed) = input.text.strip_prefix('/').filter(|_| !(pasted && input.text.trim().contains('\n'))) {
            let (name, argument) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
            if self.cx.command(name).is_some() {
                self.take_draft();
                return Some(Action::Command(format!("{name} {}", argument.trim()).trim_end().into()));
            }
            if !pasted && !self.cx.config.resources().has_command(typed) && is_meant_as_command(name) {
                let extensions = self.cx.agent.extensions().clone();
                if !extensions.is_starting() {
                    return Some(unknown_command(&self.cx, name));
                }
                // It may be an extension's.
                let (cx, line, name, draft) = (self.cx.clone(), typed.to_owned(), name.to_owned(), self.take_draft());
                self.cx.start(async move {
                    match extensions.awaited().await.ok().and_then(|()| cx.command(&name)) {
                        Some(_) => Action::Command(line),
                        None => Action::Many(vec![Request::Restore(draft).into(), unknown_command(&cx, &name)]),
                    }
                });
                return None;
            }
        }
        if let (false, Err(error)) = (self.cx.agent.is_busy(), self.cx.agent.ready()) {
            return Some(Action::Error(format!("{error:#}")));
        }
        Some(inline::confirm(&input, delivery).unwrap_or_else(|| self.send(delivery, false)))
    }

    /// Empties the editor into the history.
    fn take_draft(&mut self) -> Text {
        let draft = self.editor.text().trimmed();
        self.clear();
        self.history.add(&self.cx, &draft);
        draft
    }

    pub(super) fn send(&mut self, delivery: Delivery, run_lines: bool) -> Action {
        if run_lines && (self.cx.agent.shell_running() || self.held.is_some()) {
            return self.shell_is_busy();
        }
        let draft = self.take_draft();
        let input = input_of(&draft);
        if run_lines {
            self.held = Some(draft);
            let agent = self.cx.agent.clone();
            self.cx.spawn(async move { Request::Ran(inline::run(&agent, input).await, delivery) });
        } else {
            self.deliver(input, delivery);
        }
        Action::Key(KeyAction::ScrollBottom)
    }

    pub(super) fn deliver(&self, input: agent::Input, delivery: Delivery) {
        let (agent, text) = (self.cx.agent.clone(), text_of(&input));
        self.start(text, async move { agent.prompt(input, Some(delivery)).await.map(drop) });
    }

    /// If `work` fails, `text` is back in the editor.
    fn start(&self, text: Text, work: impl Future<Output = anyhow::Result<()>> + 'static) {
        self.cx.start(async move {
            match work.await {
                Ok(()) => Action::None,
                Err(error) => Action::Many(vec![Request::Restore(text).into(), Action::Error(format!("{error:#}"))]),
            }
        });
    }

    fn run_in_shell(&mut self, start: usize, hidden: bool) -> Option<Action> {
        let text = self.editor.text();
        let command = text.slice(start..text.len()).expand().0.trim().to_owned();
        if command.is_empty() {
            return None;
        } else if self.cx.agent.shell_running() {
            return Some(self.shell_is_busy());
        }
        let (agent, draft) = (self.cx.agent.clone(), self.take_draft());
        self.start(draft, async move { agent.shell(&command, hidden, None).await.map(drop) });
        Some(Action::Key(KeyAction::ScrollBottom))
    }

    fn shell_is_busy(&self) -> Action {
        let key = self.cx.keymap().label(KeyAction::Interrupt);
        Action::Warning(format!("A command is still running. Wait for it, or stop it with {key}."))
    }

    /// Runs the slash command that a key is bound to. The draft stays as it is.
    pub(super) fn shortcut(&self, command: &str) -> Action {
        let name = command.split_whitespace().next().unwrap_or_default();
        if self.cx.command(name).is_some() {
            Action::Command(command.into())
        } else if self.cx.config.resources().has_command(command) {
            self.deliver(input_of(&Text::typed(&format!("/{command}"))), Delivery::Steer);
            Action::Key(KeyAction::ScrollBottom)
        } else {
            unknown_command(&self.cx, name)
        }
    }
}

/// Whether `/name` is a word rather than a path, a comment or a pattern.
fn is_meant_as_command(name: &str) -> bool {
    let bare = name.trim_end_matches([':', '.']);
    name.len() <= MAX_NAME_BYTES
        && name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
        && (bare.is_empty() || !std::path::Path::new("/").join(bare).exists())
}

fn unknown_command(cx: &Context, name: &str) -> Action {
    let (typed, names) = (name.to_lowercase(), command_names(cx));
    let typed = SYNONYMS.iter().find(|(other, _)| *other == typed).map_or(typed, |(_, ours)| ours.to_string());
    let distance = |known: &&CommandName| {
        distance(&typed, &known.name).min(distance(&typed, known.name.trim_start_matches(SKILL_PREFIX)))
    };
    let nearest = names.iter().min_by_key(distance).filter(|known| distance(known) <= typed.len().div_ceil(2));
    let advice = nearest.map_or("Type / to see them all.".into(), |known| format!("Did you mean /{}?", known.name));
    Action::Warning(format!("There is no command /{name}. {advice}"))
}

/// The fewest characters to add, drop, change or swap with their neighbour to make one word the other.
fn distance(one: &str, other: &str) -> usize {
    let (one, other) = (Vec::from_iter(one.chars()), Vec::from_iter(other.chars()));
    let mut rows = vec![Vec::from_iter(0..=other.len())];
    for (y, a) in one.iter().enumerate() {
        let mut row = vec![y + 1];
        for (x, b) in other.iter().enumerate() {
            let best = (rows[y][x] + usize::from(a != b)).min(row[x] + 1).min(rows[y][x + 1] + 1);
            let is_swap = x > 0 && y > 0 && (*a, *b) == (other[x - 1], one[y - 1]);
            row.push(if is_swap { best.min(rows[y - 1][x - 1] + 1) } else { best });
        }
        rows.push(row);
    }
    rows[one.len()][other.len()]
}

/// The built-in commands, then templates, then skills.
pub(super) fn command_names(cx: &Context) -> Vec<CommandName> {
    let row = |name: &str, usage: &str, about: &str| CommandName {
        name: name.into(),
        usage: usage.into(),
        about: about.into(),
    };
    let resources = cx.config.resources();
    let mut names: Vec<_> =
        cx.commands().iter().map(|command| row(&command.name, &command.usage, &command.about)).collect();
    let templates = resources.templates.iter().filter(|template| cx.command(&template.name).is_none());
    names.extend(templates.map(|one| row(&one.name, one.argument_hint.as_deref().unwrap_or(""), &one.description)));
    let skills = resources.skills.iter().filter(|_| cx.config.settings().enable_skill_commands);
    names.extend(skills.map(|skill| row(&format!("{SKILL_PREFIX}{}", skill.name), "", &skill.description)));
    names
}

pub(super) fn arguments(cx: &Context, name: &str, typed: &str) -> Vec<(String, String)> {
    cx.command(name).and_then(|command| command.complete).map_or(Vec::new(), |complete| complete(cx, typed))
}
