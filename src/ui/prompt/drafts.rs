//! What was unsent when pith ended, kept for when its session is next opened.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};

use super::record::{Record, persists};
use crate::config::paths::abbreviate;
use crate::ui::Context;
use crate::ui::editor::Text;

/// A session that has no file yet cannot be opened again, so its draft waits for the next one in the same directory.
fn draft_path(cx: &Context, of_session: bool) -> PathBuf {
    let session = cx.agent.session();
    let key = if of_session { session.id().as_bytes() } else { session.cwd().as_os_str().as_bytes() };
    let name = BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, key).as_ref()[..15]);
    cx.config.own_dir().join("drafts").join(name + ".jsonl")
}

pub fn save(cx: &Context, text: &Text) -> Result<()> {
    if text.as_str().trim().is_empty() || !persists(cx) {
        return Ok(());
    }
    let session = cx.agent.session();
    let path = draft_path(cx, session.is_saved());
    let saved = Record::new(text, session.id()).append_to(&path, u64::MAX);
    saved.with_context(|| format!("cannot save the draft in {}", abbreviate(&path)))
}

pub fn take(cx: &Context) -> Vec<Text> {
    let mut texts = Vec::new();
    for path in [true, false].into_iter().filter(|_| persists(cx)).map(|of_session| draft_path(cx, of_session)) {
        let records = Record::read_all(&path);
        if !records.is_empty() {
            texts.extend(records.iter().map(Record::to_text));
            _ = fs::remove_file(path);
        }
    }
    texts
}
