//! Summaries: of the start of a context that has grown too large, and of a branch that is being left.
//!
//! Each is planned from the session, written by a model, and only then added as one entry. So a summary that fails
//! or is stopped changes nothing.

mod branch;
mod files;
mod plan;
mod prompts;
mod writer;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub use branch::{Leave, Moved};

use super::{Agent, Cancel, Compacted, CompactionReason, SummaryKind};
use crate::session::{Kind, Message, Session, SystemState, estimate_tokens};
use files::{Files, without_appendix};
use plan::{Budget, Plan};
use writer::Writer;

impl Agent {
    /// Whether the context has grown past the point where it is compacted unasked.
    pub(super) fn needs_compaction(&self) -> bool {
        let is_due = |budget: Budget| context_size(&self.session()) > budget.limit;
        self.config.settings().compaction_enabled && self.budget().is_some_and(is_due)
    }

    /// Whether there is anything old enough to summarise.
    pub(super) fn can_compact(&self, reason: CompactionReason) -> bool {
        self.plan(reason).is_some()
    }

    fn budget(&self) -> Option<Budget> {
        Some(Budget::new(&self.config.settings(), &*self.model()?))
    }

    fn plan(&self, reason: CompactionReason) -> Option<Plan> {
        let session = self.session();
        let latest = session.branch().iter().rfind(|entry| entry.kind().has_message())?;
        Plan::new(session.projection(), self.budget()?, reason).filter(|_| latest.kind() != Kind::Compaction)
    }

    /// Summarises the older part of the context. None if it was stopped.
    pub(super) async fn write_compaction(
        &self,
        reason: CompactionReason,
        instructions: Option<&str>,
        stop: &Cancel,
    ) -> Result<Option<Compacted>> {
        let mut writer = Writer::new(self, SummaryKind::Compaction(reason), instructions, stop)?;
        let plan = self.plan(reason).context("Nothing to compact, since the whole context is recent.")?;
        let tokens_before = context_size(&self.session());
        let event = || {
            let preparation = plan.json(tokens_before);
            json!({"preparation": preparation, "customInstructions": instructions, "reason": reason})
        };
        match stop.unless_cancelled(self.extensions.before_compaction(event)).await {
            Some(Value::Null) => {}
            Some(answer) if answer["cancel"] != true => return self.adopt(&answer["compaction"], &plan, tokens_before),
            _ => return Ok(None),
        }
        let Some(mut summary) = self.write_parts(&plan, &mut writer).await? else { return Ok(None) };

        let mut files = Files::default();
        plan.previous.iter().for_each(|previous| files.inherit(previous));
        files.add_from(&plan.history);
        files.add_from(&plan.turn_start);
        summary += &files.appendix();

        let (first_kept_entry_id, usage, details) = (plan.first_kept.id().to_owned(), writer.usage, files.details());
        let estimated_tokens_after = 0;
        let compacted =
            Compacted { summary, first_kept_entry_id, tokens_before, estimated_tokens_after, usage, details };
        Ok(Some(self.store_compaction(compacted, false)))
    }

    /// Takes an extension's summary in place of one from the model.
    fn adopt(&self, offered: &Value, plan: &Plan, tokens_before: u64) -> Result<Option<Compacted>> {
        let first_kept = offered["firstKeptEntryId"].as_str().unwrap_or(plan.first_kept.id());
        let is_known = self.session().branch().iter().any(|entry| entry.id() == first_kept);
        ensure!(is_known, "an extension wants to keep the entry {first_kept}, which the branch does not have");
        let compacted = Compacted {
            summary: offered["summary"].as_str().unwrap_or_default().into(),
            first_kept_entry_id: first_kept.into(),
            tokens_before,
            estimated_tokens_after: 0,
            usage: offered["usage"].clone().into(),
            details: offered["details"].clone(),
        };
        Ok(Some(self.store_compaction(compacted, true)))
    }

    /// Also fills in the size of the context that is left.
    fn store_compaction(&self, compacted: Compacted, is_from_extension: bool) -> Compacted {
        let mut fields = json!({
            "summary": compacted.summary,
            "firstKeptEntryId": compacted.first_kept_entry_id,
            "tokensBefore": compacted.tokens_before,
            "details": compacted.details,
            "usage": compacted.usage,
            "fromHook": is_from_extension,
        });
        let mut session = self.session_mut();
        if let Some(checkpoint) = SystemState::replay(&session.context()).checkpoint() {
            fields["systemMessage"] = json!(Message::System(checkpoint));
        }
        session.append_record("compaction", fields);
        Compacted { estimated_tokens_after: context_size(&session), ..compacted }
    }

    async fn write_parts(&self, plan: &Plan, writer: &mut Writer<'_>) -> Result<Option<String>> {
        let previous = plan.previous.as_ref().and_then(|entry| entry.message());
        let mut summary = previous.map(|previous| without_appendix(&previous.text()).to_owned());
        let own_task = self.config.settings().compact_prompt.clone();

        let history = prompts::record(&plan.history);
        let turn_start = prompts::record(&plan.turn_start);
        // An earlier summary is rewritten too, or those of split turns would pile up in it.
        let (history, turn_start) = match history.is_empty() && (summary.is_some() || turn_start.is_empty()) {
            true => (Some(turn_start), None),
            false => (Some(history).filter(|it| !it.is_empty()), Some(turn_start).filter(|it| !it.is_empty())),
        };
        if let Some(history) = history {
            let task = own_task.clone().unwrap_or_else(prompts::history);
            let Some(written) = writer.write(&history, summary, &task).await? else { return Ok(None) };
            summary = Some(written);
        }
        let Some(turn_start) = turn_start else { return Ok(summary) };
        let turn = writer.write(&turn_start, None, &own_task.unwrap_or_else(prompts::turn_start)).await?;
        let before = summary.map_or(String::new(), |summary| summary + "\n\n---\n\n");
        Ok(turn.map(|turn| format!("{before}**Turn Context (split turn):**\n\n{turn}")))
    }
}

/// Usage from before a compaction says nothing of the context after it, which is estimated until a reply measures it.
fn context_size(session: &Session) -> u64 {
    session.context_tokens().unwrap_or_else(|| session.context().iter().map(Arc::as_ref).map(estimate_tokens).sum())
}
