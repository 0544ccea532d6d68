//! Extensions: processes that speak JSON-RPC, and add to the agent or have a say in what it does.
//!
//! Each is an [`Extension`], and all of Pi's modules together are one more, the Node host. What they ask of the agent
//! is answered here. What they ask of the user goes to the mode's [`Front`]. Only the agent ever waits for one, and
//! only as long as it shows signs of life. `docs/extensions.md` has the protocol.

mod calls;
mod events;
mod flags;
mod guard;
mod hooks;
mod launch;
mod messages;
mod offer;
mod process;
mod sessions;
mod tables;

use std::cell::{Cell, OnceCell, RefCell};
use std::path::Path;
use std::rc::{Rc, Weak};
use std::task::{Context, Waker};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

pub use calls::text;
pub use flags::GivenFlag;
pub use offer::Offer;
pub use process::Extension;
pub use sessions::Leaving;
pub use tables::Command;

use super::jsonrpc::within;
use super::{Agent, Cancel, Event, Pending};
use crate::config::paths::abbreviate;
use crate::config::resources::{Origin, ResourceKind};
use launch::Launch;

/// The mode's side of things: the screen, an RPC client, or nobody.
pub trait Front {
    /// `tui`, `rpc`, `json` or `print`.
    fn mode(&self) -> &'static str;

    /// Starts on a call. `None` leaves it without effect. The answer is dropped if the extension withdraws the call.
    fn call(&self, _from: &Rc<Extension>, _method: &str, _params: Value) -> Option<Pending<'static, Result<Value>>> {
        None
    }

    /// Shows what an extension did wrong, and returns whether it could. Otherwise it becomes a warning.
    fn report(&self, _path: &str, _event: &str, _error: &str) -> bool {
        false
    }

    /// An extension has come or gone, or offers other things than before.
    fn changed(&self) {}
}

/// A mode in which extensions can ask the user nothing.
pub struct Unattended(pub &'static str);

impl Front for Unattended {
    fn mode(&self) -> &'static str {
        self.0
    }
}

/// All of an agent's extensions.
#[derive(Default)]
pub struct Extensions {
    agent: Weak<Agent>,
    front: OnceCell<Rc<dyn Front>>,
    /// In the order in which they are asked. One that has died stays, so that what it guarded stays shut.
    running: RefCell<Vec<Rc<Extension>>>,
    /// Raised when the extensions that are starting have started.
    starting: RefCell<Option<Cancel>>,
    /// Each prompt that waits for them holds a clone.
    awaited: Rc<()>,
    /// Held while a prompt passes the extensions, so that a later one cannot overtake it.
    turnstile: smol::lock::Mutex<()>,
    closed: Cancel,
    /// Why no tool may run, if an extension that could be a guard did not load.
    missing_guard: RefCell<Option<String>>,
    is_hooked: Cell<bool>,
    flags: RefCell<Vec<GivenFlag>>,
    /// What is wrong with the flags.
    flag_fault: OnceCell<String>,
    tables: RefCell<tables::Tables>,
    feed: events::Feed,
    run: RefCell<hooks::RunState>,
    leaving: RefCell<Option<Leaving>>,
}

impl Extensions {
    pub(super) fn new(agent: Weak<Agent>) -> Rc<Self> {
        Rc::new(Self { agent, ..Self::default() })
    }

    fn agent(&self) -> Rc<Agent> {
        self.agent.upgrade().expect("extensions are reached only through their agent")
    }

    /// Starts the extensions once `moment` has come. Prompts wait for them from now on.
    pub fn start(self: &Rc<Self>, front: Rc<dyn Front>, moment: impl Future<Output = ()> + 'static) {
        self.front.get_or_init(|| front);
        let (this, started) = (self.clone(), self.starting.borrow_mut().insert(Cancel::default()).clone());
        self.spawn(async move {
            moment.await;
            this.closed.unless_cancelled(this.load(json!({"reason": "startup"}))).await;
            started.cancel();
        });
    }

    pub fn is_starting(&self) -> bool {
        self.starting.borrow().as_ref().is_some_and(|started| !started.is_cancelled())
    }

    /// Waits until the extensions have started, or failed to. It fails if pith ends first.
    pub async fn started(&self) -> Result<()> {
        while self.is_starting() && !self.closed.is_cancelled() {
            let started = self.starting.borrow().clone().unwrap_or_default();
            self.closed.unless_cancelled(started.wait()).await;
        }
        ensure!(!self.closed.is_cancelled(), "pith is ending");
        self.check_flags()
    }

    /// As [`Self::started`], for something that the user waits for.
    pub async fn awaited(&self) -> Result<()> {
        let _waiting = self.awaited.clone();
        self.started().await
    }

    /// Whether the user is kept waiting by extensions that are starting.
    pub fn is_awaited(&self) -> bool {
        Rc::strong_count(&self.awaited) > 1 && !self.running.borrow().is_empty()
    }

    /// Starts all anew from what the configuration now has, once the agent is idle.
    pub async fn reload(self: &Rc<Self>) {
        self.agent().settled().await;
        self.restart(json!({"reason": "reload"})).await;
    }

    async fn restart(self: &Rc<Self>, occasion: Value) {
        if self.front.get().is_some() && self.started().await.is_ok() {
            let started = self.starting.borrow_mut().insert(Cancel::default()).clone();
            self.stop(&occasion).await;
            self.closed.unless_cancelled(self.load(occasion)).await;
            started.cancel();
        }
    }

    pub(super) async fn shutdown(self: &Rc<Self>) {
        self.closed.cancel();
        self.stop(&json!({"reason": "quit"})).await;
    }

    async fn load(self: &Rc<Self>, occasion: Value) {
        let config = self.agent().config.clone();
        let origins = config.resources().extensions.clone();
        if !origins.is_empty() && !self.is_hooked.replace(true) {
            self.agent().add_hook(Rc::new(hooks::Gates(self.clone())));
        }
        self.feed.begin(&self.agent());
        let mut greetings = Vec::new();
        for launch in Launch::plan(origins, &config) {
            let origins = launch.origins.clone();
            // Starting a process takes a millisecond or two, which a key should not wait for.
            match smol::unblock(move || launch.spawn()).await {
                Ok(peer) => greetings.push(self.greet(Extension::new(peer, origins, self.patience()))),
                Err(error) => self.did_not_load(&origins, &format!("{error:#}")),
            }
        }
        for greeting in greetings {
            greeting.await;
        }
        if !self.running.borrow().is_empty() {
            self.rebuild_tables();
        }
        if occasion["reason"] == "startup" && !self.accept_flags() {
            return;
        }
        self.tell_all("session_start", &occasion).await;
        self.gather_resources(if occasion["reason"] == "reload" { "reload" } else { "startup" }).await;
    }

    fn greet(self: &Rc<Self>, extension: Rc<Extension>) -> smol::Task<()> {
        let (this, agent) = (self.clone(), self.agent());
        self.running.borrow_mut().push(extension.clone());
        self.spawn(self.clone().listen(extension.clone()));
        let greeting = json!({
            "protocol": 1,
            "mode": self.mode(),
            "agentDir": agent.config.agent_dir().to_string_lossy(),
            "program": std::env::current_exe().unwrap_or_default().to_string_lossy(),
            "timeout": self.patience().as_secs(),
            "flags": flags::json(&self.flags.borrow()),
            "paths": Vec::from_iter(extension.origins.iter().map(|origin| origin.path.to_string_lossy())),
        });
        agent.executor.spawn(async move {
            match extension.ask("initialize", greeting).await.and_then(Offer::read) {
                Ok(offer) => extension.set_offer(offer),
                Err(_) if extension.is_retired() => {}
                Err(error) => {
                    extension.retire();
                    this.did_not_load(&extension.origins, &extension.explain(&error));
                    extension.kill("did not load");
                }
            }
        })
    }

    /// Nothing tells what an extension that has not loaded would have done, so it is taken for a guard if it could be.
    fn did_not_load(&self, origins: &[Origin], why: &str) {
        let mut message = format!("{} did not load: {}.", process::title(origins), why.trim_end_matches('.'));
        if let Some(suspect) = origins.iter().find(|origin| guard::could_guard(&origin.path)) {
            let path = abbreviate(&suspect.path);
            message += &format!("\nNo tool will run, since {path} may be a guard. Mend or remove it, and /reload.");
            self.missing_guard.replace(Some(format!("the extension {path}, which may guard tools, did not load")));
        }
        self.warn(message);
    }

    async fn gather_resources(&self, reason: &str) {
        let (config, mut found) = (self.agent().config.clone(), Vec::new());
        let lists = ["skillPaths", "promptPaths", "themePaths"];
        for extension in self.listeners("resources_discover") {
            let event = json!({"cwd": config.cwd().to_string_lossy(), "reason": reason});
            let answer = self.consult(&extension, "resources_discover", event).await;
            for (kind, list) in ResourceKind::ALL.into_iter().zip(lists) {
                let paths = answer[list].as_array().into_iter().flatten().filter_map(Value::as_str);
                found.extend(paths.map(|path| (kind, config.cwd().join(Path::new(path)))));
            }
        }
        if config.offer(found) {
            self.front.get().inspect(|front| front.changed());
        }
    }

    async fn stop(self: &Rc<Self>, occasion: &Value) {
        if self.running.borrow().is_empty() {
            return drop(self.missing_guard.take());
        }
        self.end_session(occasion).await;
        let leaving = self.running.take();
        leaving.iter().for_each(|extension| extension.retire());
        let agent = self.agent();
        let closings = leaving.into_iter().map(|it| agent.executor.spawn(async move { it.close().await }));
        for closing in Vec::from_iter(closings) {
            closing.await;
        }
        self.missing_guard.take();
        self.run.take();
        self.rebuild_tables();
        self.agent().tools.borrow_mut().choose(None);
    }

    /// Not even an open dialog extends this wait.
    async fn end_session(&self, occasion: &Value) {
        within(self.patience(), self.tell_all("session_shutdown", occasion)).await;
    }

    async fn tell_all(&self, event: &str, params: &Value) {
        for extension in self.listeners(event) {
            self.consult(&extension, event, params.clone()).await;
        }
    }

    /// Those that are alive, in order.
    pub fn all(&self) -> Vec<Rc<Extension>> {
        self.running.borrow().iter().filter(|extension| extension.is_alive()).cloned().collect()
    }

    fn listeners(&self, event: &str) -> Vec<Rc<Extension>> {
        self.running.borrow().iter().filter(|it| it.is_alive() && it.listens_to(event)).cloned().collect()
    }

    /// The answer to a request. If there is none, the user is told, and it is null.
    pub async fn consult(&self, extension: &Extension, method: &str, params: Value) -> Value {
        extension.ask(method, params).await.unwrap_or_else(|error| {
            // A death is reported once, by whoever listens.
            if error.is::<super::jsonrpc::Refusal>() {
                self.report(&extension.origins[0].path.to_string_lossy(), method, &error.to_string());
            }
            Value::Null
        })
    }

    fn report(&self, path: &str, event: &str, error: &str) {
        if !self.front.get().is_some_and(|front| front.report(path, event, error)) {
            self.warn(format!("The extension {} failed in {event}: {error}", abbreviate(Path::new(path))));
        }
    }

    fn warn(&self, warning: String) {
        self.agent().emit(Event::Warning(warning));
    }

    fn mode(&self) -> &'static str {
        self.front.get().map_or("print", |front| front.mode())
    }

    fn patience(&self) -> Duration {
        Duration::from_secs(self.agent().config.settings().extension_timeout)
    }

    /// Runs `task` up to its first wait at once, so that what it sends or changes keeps its place in the order.
    pub fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        let mut task: Pending<'static, ()> = Box::pin(task);
        if task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            self.agent().executor.spawn(task).detach();
        }
    }
}
