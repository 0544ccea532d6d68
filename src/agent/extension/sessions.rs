//! Extensions and the life of a session: leaving it, moving in its tree, and compacting it.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Extensions;
use super::calls::{Call, text};
use crate::agent::{Agent, Leave, Moved};
use crate::config::paths;
use crate::session::{Entry, Header, Kind, Session};

/// Why a session is about to be left.
#[derive(Clone, Debug)]
pub enum Leaving {
    New,
    Resume(Option<PathBuf>),
    /// For a copy that ends before this entry.
    Fork(Entry),
    /// For a copy that ends with this entry.
    ForkAt(Entry),
    /// For a copy of the whole branch.
    Clone,
}

impl Extensions {
    /// Whether no extension objects.
    pub async fn may_leave(&self, leaving: Leaving) -> bool {
        let fork = |entry: Option<&Entry>, position| {
            ("session_before_fork", json!({"entryId": entry.map(Entry::id), "position": position}))
        };
        let (name, event) = match &leaving {
            Leaving::New => ("session_before_switch", json!({"reason": "new"})),
            Leaving::Resume(path) => {
                let path = path.as_ref().map(|path| path.to_string_lossy());
                ("session_before_switch", json!({"reason": "resume", "targetSessionFile": path}))
            }
            Leaving::Fork(entry) => fork(Some(entry), "before"),
            Leaving::ForkAt(entry) => fork(Some(entry), "at"),
            Leaving::Clone => fork(self.agent().session().leaf(), "at"),
        };
        let may = self.allow(name, &event).await;
        self.leaving.replace(may.then_some(leaving));
        may
    }

    pub(in crate::agent) async fn may_move_to(&self, last: Option<&Entry>, leave: &Leave) -> bool {
        let preparation = json!({
            "targetId": last.map(Entry::id),
            "oldLeafId": self.agent().session().leaf().map(Entry::id),
            "userWantsSummary": *leave != Leave::Nothing,
        });
        self.allow("session_before_tree", &json!({"preparation": preparation})).await
    }

    async fn allow(&self, name: &str, event: &Value) -> bool {
        _ = self.started().await;
        for extension in self.listeners(name) {
            if self.consult(&extension, name, event.clone()).await["cancel"] == true {
                return false;
            }
        }
        true
    }

    /// Has `switch` put another session in place, between the events for that. It returns whether the working
    /// directory has changed, which has other extensions.
    pub(in crate::agent) async fn around_switch(self: &Rc<Self>, agent: &Agent, switch: impl FnOnce() -> bool) {
        let reason = match self.leaving.take() {
            Some(Leaving::New) => "new",
            Some(Leaving::Fork(_) | Leaving::ForkAt(_) | Leaving::Clone) => "fork",
            Some(Leaving::Resume(_)) | None => "resume",
        };
        let previous = agent.session().path().map(|path| path.to_string_lossy().into_owned());
        let occasion = json!({"reason": reason, "previousSessionFile": previous});
        self.end_session(&occasion).await;
        // Work may have begun meanwhile, and belongs to the session that is left.
        agent.stop().await;
        self.run.take();
        agent.tools.borrow_mut().choose(None);
        self.feed.is_muted.set(true);
        if switch() {
            // They have been told of the end already.
            self.running.borrow().iter().for_each(|extension| extension.retire());
            self.restart(occasion).await;
        } else {
            self.feed.begin(agent);
            let faults = self.load_faults.borrow().clone();
            faults.into_iter().filter(|_| self.mode() == "tui").for_each(|fault| self.warn(fault));
            self.tell_all("session_start", &occasion).await;
        }
    }

    /// The first answer to `session_before_compact` that cancels, or that has a summary. `event` is made only if
    /// someone listens.
    pub(in crate::agent) async fn before_compaction(&self, event: impl Fn() -> Value) -> Value {
        for extension in self.listeners("session_before_compact") {
            let answer = self.consult(&extension, "session_before_compact", event()).await;
            let has_summary = answer["compaction"]["summary"].as_str().is_some_and(|text| !text.trim().is_empty());
            if answer["cancel"] == true || has_summary {
                return answer;
            }
        }
        Value::Null
    }
}

fn entry(Call { agent, params, .. }: &Call) -> Result<Entry> {
    let id = text(params, "entryId")?;
    agent.session().find(id).cloned().with_context(|| format!("there is no entry {id}"))
}

async fn switch(call: &Call, leaving: Leaving, make: impl FnOnce(&Session) -> Result<Session>) -> Result<Value> {
    let may = call.agent.extensions.may_leave(leaving).await;
    if may {
        call.agent.stop().await;
        let session = make(&call.agent.session())?;
        call.agent.replace_session(session).await;
    }
    Ok(json!({"cancelled": !may}))
}

pub(super) async fn new(call: Call) -> Result<Value> {
    let parent_session = call.params["parentSession"].as_str().map(Into::into);
    let header = Header { parent_session, ..Header::new(&call.agent.config.cwd()) };
    switch(&call, Leaving::New, |session| Ok(Session::with_header(session.store(), header))).await
}

pub(super) async fn resume(call: Call) -> Result<Value> {
    let path = paths::resolve(&call.agent.config.cwd(), text(&call.params, "path")?);
    switch(&call, Leaving::Resume(Some(path.clone())), |session| Session::open(session.store(), &path)).await
}

pub(super) async fn fork(call: Call) -> Result<Value> {
    let (entry, keeps_it) = (entry(&call)?, call.params["position"] == "at");
    let leaving = if keeps_it { Leaving::ForkAt(entry.clone()) } else { Leaving::Fork(entry.clone()) };
    switch(&call, leaving, |session| Ok(session.fork(if keeps_it { Some(&entry) } else { session.parent_of(&entry) })))
        .await
}

/// As in `/tree`, a prompt stands for the place before it.
pub(super) async fn navigate(call: Call) -> Result<Value> {
    let (entry, Call { agent, params, .. }) = (entry(&call)?, call);
    ensure!(!agent.is_busy(), "the agent is busy");
    let last = if entry.kind() == Kind::User { agent.session().parent_of(&entry).cloned() } else { Some(entry) };
    let instructions = params["customInstructions"].as_str().map(Into::into);
    let leave = if params["summarize"] == true { Leave::Summary { instructions } } else { Leave::Nothing };
    Ok(json!({"cancelled": agent.move_to(last, leave).await? == Moved::No}))
}

pub(super) async fn compact(Call { agent, params, .. }: Call) -> Result<Value> {
    Ok(json!(agent.compact(params["customInstructions"].as_str()).await?.context("the compaction was stopped")?))
}

pub(super) fn set_label(call: &Call) -> Result<()> {
    let entry = entry(call)?;
    call.agent.session_mut().set_label(&entry, call.params["label"].as_str().unwrap_or_default());
    Ok(())
}

/// A session only grows, so an extension can keep what it has and ask for the rest.
pub(super) fn entries(Call { agent, params, .. }: &Call) -> Result<Value> {
    let first = params["from"].as_u64().unwrap_or(0) as usize;
    Ok(agent.session().entries().iter().skip(first).map(Entry::json).collect())
}
