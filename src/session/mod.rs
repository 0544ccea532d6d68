//! Conversations, in Pi's session format: the message types, and the tree of entries on disk.

mod content;
mod fields;
mod message;
mod system;
mod thinking;
mod usage;

pub use content::{Block, Content, Image, Text, Thinking, ToolCall, text_of};
pub use fields::Extra;
pub use message::{
    AssistantMessage, BashExecution, BranchSummary, CompactionSummary, CustomMessage, Message, StopReason, ToolResult,
    UserMessage, now_ms,
};
pub use system::{SystemMessage, SystemState, ToolDeclaration, ToolReference};
pub use thinking::ThinkingLevel;
pub use usage::{Cost, Usage};
