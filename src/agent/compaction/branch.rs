//! Moving to another place in the session's tree, with or without a summary of the branch that is left.

use std::rc::Rc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::files::Files;
use super::prompts;
use super::writer::{BYTES_PER_TOKEN, Writer};
use crate::agent::{Agent, Cancel, SummaryKind};
use crate::session::{Entry, Kind, Projected, Session};

/// What to take along from the branch that is left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Leave {
    Nothing,
    Summary { instructions: Option<String> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moved {
    Yes,
    /// The summary was stopped or an extension objected, and the session is where it was.
    No,
}

impl Agent {
    /// Stops any work and goes on after `last`, or from the very start.
    pub async fn move_to(self: &Rc<Self>, last: Option<Entry>, leave: Leave) -> Result<Moved> {
        if !self.extensions.may_move_to(last.as_ref(), &leave).await {
            return Ok(Moved::No);
        }
        let work = async |stop: &Cancel| {
            let is_ours = |last: &Entry| self.session().entries().get(last.index()) == Some(last);
            ensure!(last.as_ref().is_none_or(is_ours), "Another session has been opened meanwhile.");
            let left = if leave == Leave::Nothing { Vec::new() } else { left_behind(&self.session(), last.as_ref()) };
            match &leave {
                Leave::Summary { instructions } if left.iter().any(|it| it.entry.kind() != Kind::System) => {
                    let Some(fields) = self.summarise_branch(&left, instructions.as_deref(), stop).await? else {
                        return Ok(Moved::No);
                    };
                    self.session_mut().branch_with(last.as_ref(), "branch_summary", fields);
                }
                _ => self.session_mut().move_to(last.as_ref()),
            }
            self.branch_changed();
            // What is queued was meant for the other branch, so it must not start a run here.
            stop.cancel();
            Ok(Moved::Yes)
        };
        self.exclusively(SummaryKind::Branch, work).await
    }

    async fn summarise_branch(&self, left: &[Projected], focus: Option<&str>, stop: &Cancel) -> Result<Option<Value>> {
        let mut writer = Writer::new(self, SummaryKind::Branch, focus, stop)?;
        let window = writer.model.context_window;
        let reserve = Some(self.config.settings().branch_summary_reserve_tokens).filter(|&tokens| tokens < window);
        let room = (window - reserve.unwrap_or(window / 2)).saturating_mul(BYTES_PER_TOKEN) as usize;
        // The newest part matters most.
        let record = prompts::record(left);
        let record = &record[record.ceil_char_boundary(record.len().saturating_sub(room))..];
        let Some(summary) = writer.write(record, None, &prompts::branch()).await? else { return Ok(None) };

        let mut files = Files::default();
        files.add_from(left);
        Ok(Some(json!({
            "fromId": self.session().leaf().map(Entry::id),
            "summary": format!("{}{summary}{}", prompts::BRANCH_LEAD, files.appendix()),
            "details": files.details(),
            "usage": writer.usage,
            "fromHook": false,
        })))
    }
}

/// The messages of the active branch that the branch ending in `last` lacks, tool results aside.
fn left_behind(session: &Session, last: Option<&Entry>) -> Vec<Projected> {
    let left = session.left_by(last).iter().filter(|entry| entry.kind() != Kind::ToolResult);
    left.filter_map(|entry| Some(Projected { entry: entry.clone(), message: entry.message()? })).collect()
}
