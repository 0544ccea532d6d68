//! Hooks: the places where the agent waits for someone else, who may change a step or block it.

use std::pin::Pin;
use std::sync::Arc;

use super::Input;
use super::tools::Output;
use crate::session::{Message, SystemState, ToolCall};

/// An answer that is still to come, on the agent's thread.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// Hooks are asked in the order they were added, and each sees the changes of those before. An abort drops a pending
/// answer.
pub trait Hook {
    /// Sees a prompt before it is expanded, sent or queued. `None` means that the hook has dealt with it.
    fn input(&self, input: Input) -> Pending<'_, Option<Input>> {
        Box::pin(async { Some(input) })
    }

    /// Sees the prompt's sections and the tools before each request. The session records what it changes.
    fn system_prompt<'a>(&'a self, _system: &'a mut SystemState) -> Pending<'a, ()> {
        Box::pin(async {})
    }

    /// Sees the messages of each request. What it changes holds for that request only.
    fn context<'a>(&'a self, _messages: &'a mut Vec<Arc<Message>>) -> Pending<'a, ()> {
        Box::pin(async {})
    }

    /// Sees a call before it runs. An error blocks it, and is what the model is told.
    fn tool_call<'a>(&'a self, _call: &'a mut ToolCall) -> Pending<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// Sees what a tool gave before it is stored.
    fn tool_result<'a>(&'a self, _call: &'a ToolCall, _output: &'a mut Output) -> Pending<'a, ()> {
        Box::pin(async {})
    }
}
