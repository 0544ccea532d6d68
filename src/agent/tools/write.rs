//! The `write` tool.

use anyhow::{Context, Result};
use serde_json::Value;

use super::arguments::Arguments;
use super::{BuiltIn, Effect, Output, Runner, Workspace};
use crate::config::file::{self, Access};

pub(super) const TOOL: BuiltIn = BuiltIn {
    name: "write",
    summary: "create a file, or replace all of one",
    description: "Writes a whole file, replacing any that is there. Missing parent directories are created.",
    parameters: r#"{"type": "object", "required": ["path", "content"], "properties": {
        "path": {"type": "string", "description": "The file, absolute or relative to the working directory"},
        "content": {"type": "string", "description": "All that the file is to hold"}}}"#,
    rules: &["Keep write for new files and full rewrites."],
    mend: |_| {},
    run: Runner::Files(Effect::Writes, run),
};

fn run(arguments: &Value, workspace: &Workspace) -> Result<Output> {
    let path = arguments.text("path");
    file::replace(&workspace.resolve(path), arguments.text("content").as_bytes(), Access::Keep)
        .with_context(|| format!("Cannot write {path}"))?;
    Ok(Output::text(format!("Successfully wrote to {path}")))
}
