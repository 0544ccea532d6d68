//! The tools that a model can call: a table that starts with the built-in ones, and takes more.

mod arguments;
mod bash;
pub mod edit;
mod find;
mod grep;
mod ls;
pub(super) mod read;
pub mod truncate;
pub(super) mod walk;
mod write;

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Agent, Cancel, Pending, image, mcp};
use crate::config::settings::adjust_tools;
use crate::config::{Settings, paths};
use crate::session::{Block, ToolCall, ToolDeclaration};

pub use walk::walker;

/// In the order in which a model is told of them.
const BUILT_IN: [&BuiltIn; 7] =
    [&read::TOOL, &bash::TOOL, &edit::TOOL, &write::TOOL, &grep::TOOL, &find::TOOL, &ls::TOOL];

/// A row of the table.
pub struct Tool {
    pub declaration: ToolDeclaration,
    /// Its line in the system prompt.
    pub summary: String,
    /// What the system prompt says about using it.
    pub rules: Vec<String>,
    pub effect: Effect,
    /// Rewrites arguments that come in a known wrong form, before they are checked.
    pub mend: fn(&mut Value),
    /// An error becomes a failed result. It should return soon after the call is stopped.
    pub run: Box<dyn Fn(Call) -> Pending<'static, Result<Output>>>,
}

/// What a tool does to files, which decides the calls of the same reply that it waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Waits for earlier writes.
    Reads,
    /// Waits for earlier reads and writes.
    Writes,
    /// Waits for earlier writes. Nothing waits for it, since it may take any time.
    Unknown,
}

/// One use of a tool.
pub struct Call {
    pub agent: Rc<Agent>,
    /// As the model made it.
    pub original: Arc<ToolCall>,
    /// Mended, and of the types in the schema.
    pub arguments: Value,
    pub stop: Cancel,
}

/// What a tool gives back.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Output {
    pub content: Vec<Block>,
    /// For the screen, not for the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    #[serde(skip)]
    pub is_error: bool,
    /// If every result of a reply says so, the model is not asked again.
    #[serde(rename = "terminate", skip_serializing_if = "std::ops::Not::not")]
    pub ends_run: bool,
}

impl Output {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Block::text(text)], ..Self::default() }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::text(text).with(Map::new().into()) }
    }

    fn with(self, details: Value) -> Self {
        Self { details: Some(details), ..self }
    }
}

impl Tool {
    /// The arguments as the tool will get them, or what is wrong with them.
    pub(super) fn check(&self, mut arguments: Value) -> Result<Value> {
        (self.mend)(&mut arguments);
        arguments::conform(&self.declaration.parameters, &mut arguments, "").map(|()| arguments)
    }
}

struct BuiltIn {
    name: &'static str,
    summary: &'static str,
    description: &'static str,
    /// A JSON Schema.
    parameters: &'static str,
    rules: &'static [&'static str],
    mend: fn(&mut Value),
    run: Runner,
}

#[derive(Clone, Copy)]
enum Runner {
    /// On another thread.
    Files(Effect, fn(&Value, &Workspace) -> Result<Output>),
    Task(fn(Call) -> Pending<'static, Result<Output>>),
}

/// What a tool that works on files needs of the agent, in a form that can go to another thread.
pub(super) struct Workspace {
    pub cwd: PathBuf,
    pub images: image::Limits,
    pub stop: Cancel,
}

impl Workspace {
    pub fn of(agent: &Agent, stop: Cancel) -> Self {
        let images = image::Limits::of(&agent.config.settings(), agent.model().as_deref());
        Self { cwd: agent.config.cwd().to_path_buf(), images, stop }
    }

    pub fn resolve(&self, path: &str) -> PathBuf {
        paths::resolve(&self.cwd, path)
    }
}

impl BuiltIn {
    fn row(&self) -> Tool {
        let runner = self.run;
        Tool {
            declaration: ToolDeclaration {
                name: self.name.into(),
                description: self.description.into(),
                parameters: serde_json::from_str(self.parameters).expect("a built-in schema is JSON"),
                ..ToolDeclaration::default()
            },
            summary: self.summary.into(),
            rules: self.rules.iter().map(|rule| rule.to_string()).collect(),
            effect: if let Runner::Files(effect, _) = runner { effect } else { Effect::Unknown },
            mend: self.mend,
            run: Box::new(move |call| match runner {
                Runner::Files(effect, work) => Box::pin(on_thread(call, effect, work)),
                Runner::Task(start) => start(call),
            }),
        }
    }
}

async fn on_thread(call: Call, effect: Effect, work: fn(&Value, &Workspace) -> Result<Output>) -> Result<Output> {
    let (arguments, workspace) = (call.arguments, Workspace::of(&call.agent, call.stop.clone()));
    let task = smol::unblock(move || work(&arguments, &workspace));
    match effect {
        // The result must say whether the file changed.
        Effect::Writes => task.await,
        _ => call.stop.unless_cancelled(task).await.context("Operation aborted")?,
    }
}

/// What the command line says about tools.
#[derive(Clone, Debug, Default)]
pub struct ToolChoice {
    /// Names and `*` patterns to allow in place of `defaultTools`, or `+name` and `-name` changes to it.
    pub tools: Option<Vec<String>>,
    /// Names and patterns to leave out, whatever else says.
    pub exclude: Vec<String>,
    pub none: bool,
    pub no_builtin: bool,
}

impl ToolChoice {
    /// The tools that are asked for by name, and that pith does not have.
    pub fn unknown(&self, settings: &Settings) -> Vec<String> {
        let mut names = self.selection(settings.default_tools.clone());
        names.retain(|name| {
            !name.contains('*') && !mcp::is_tool_name(name) && BUILT_IN.iter().all(|tool| tool.name != name)
        });
        names
    }

    fn selection(&self, defaults: Vec<String>) -> Vec<String> {
        let defaults = if self.none { Vec::new() } else { defaults };
        self.tools.iter().fold(defaults, |defaults, entries| adjust_tools(defaults, entries))
    }
}

pub(super) struct Toolbox {
    built_in: Vec<Rc<Tool>>,
    /// These are on unless the command line says otherwise.
    added: Vec<Rc<Tool>>,
    /// From MCP servers: as `added`, but they take the place of no other.
    served: Vec<Rc<Tool>>,
    /// From MCP servers: on while the tool that found them is.
    found: Vec<Rc<Tool>>,
    /// The added tools that are off until something asks for them.
    resting: Vec<String>,
    choice: ToolChoice,
    /// What an extension has switched on, in place of the defaults. The command line still sets the bounds.
    chosen: Option<Vec<String>>,
}

impl Toolbox {
    pub fn new(choice: ToolChoice) -> Self {
        let (added, served, found, resting, chosen) = Default::default();
        Self {
            built_in: BUILT_IN.iter().map(|tool| tool.row().into()).collect(),
            added,
            served,
            found,
            resting,
            choice,
            chosen,
        }
    }

    pub fn add(&mut self, tool: Tool) {
        self.remove(&tool.declaration.name);
        self.chosen.iter_mut().for_each(|chosen| chosen.push(tool.declaration.name.clone()));
        self.added.push(tool.into());
    }

    pub fn remove(&mut self, name: &str) {
        self.added.retain(|tool| tool.declaration.name != name);
        self.resting.retain(|resting| resting != name);
    }

    pub fn let_rest(&mut self, name: &str) {
        self.resting.push(name.into());
        self.chosen.iter_mut().for_each(|chosen| chosen.retain(|other| other != name));
    }

    pub fn choose(&mut self, names: Option<Vec<String>>) {
        self.chosen = names;
    }

    /// Active or not.
    pub fn all(&self) -> Vec<Rc<Tool>> {
        let is_kept = |tool: &&Rc<Tool>| self.added.iter().all(|added| added.declaration.name != tool.declaration.name);
        self.built_in
            .iter()
            .filter(is_kept)
            .chain(&self.added)
            .chain(self.served.iter().filter(is_kept))
            .cloned()
            .collect()
    }

    pub fn active(&self, settings: &Settings) -> Vec<Rc<Tool>> {
        let built_in = settings.default_tools.iter().filter(|_| !self.choice.no_builtin);
        let added = self
            .added
            .iter()
            .chain(&self.served)
            .map(|tool| &tool.declaration.name)
            .filter(|name| !self.resting.contains(name));
        let selection =
            self.choice.selection(self.chosen.clone().unwrap_or_else(|| built_in.chain(added).cloned().collect()));
        let is_active = |tool: &Rc<Tool>| {
            let any_of = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, &tool.declaration.name));
            any_of(&selection) && !any_of(&self.choice.exclude) && self.chosen.as_deref().is_none_or(any_of)
        };
        let mut active = Vec::from_iter(self.all().into_iter().filter(is_active));
        let can_search = active.iter().any(|tool| tool.declaration.name == mcp::SEARCH_TOOL);
        active.extend(self.found.iter().filter(|_| can_search).cloned());
        active
    }

    /// Replaces the tools from MCP servers.
    pub fn serve(&mut self, served: Vec<Rc<Tool>>, found: Vec<Rc<Tool>>) {
        let is_free = |tool: &Rc<Tool>| self.added.iter().all(|other| other.declaration.name != tool.declaration.name);
        let names = served.iter().map(|tool| &tool.declaration.name);
        let new = names.filter(|name| self.served.iter().all(|known| known.declaration.name != **name));
        self.chosen.iter_mut().for_each(|chosen| chosen.extend(new.clone().cloned()));
        [self.served, self.found] = [served, found].map(|tools| tools.into_iter().filter(is_free).collect());
    }

    pub fn choice(&self) -> &ToolChoice {
        &self.choice
    }
}

/// Whether `name` is `pattern`, in which `*` stands for any text.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1))).is_some()
}
