//! Editing the draft in another program, as `prompt.md` in a private folder.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, ensure};

use super::Request;
use crate::config::paths::expand_home;
use crate::config::{Config, file};
use crate::ui::Action;
use crate::ui::editor::Text;

pub fn edit(config: &Config, draft: &Text) -> Action {
    lend(config, draft.clone()).into()
}

fn lend(config: &Config, draft: Text) -> Result<Action> {
    let named = [config.settings().external_editor.clone(), std::env::var("VISUAL").ok(), std::env::var("EDITOR").ok()];
    let editor = named.into_iter().flatten().find(|editor| !editor.trim().is_empty()).unwrap_or("nano".into());
    // A program's path may hold spaces that nobody thought to quote.
    let words = if expand_home(&editor).is_file() { Some(vec![editor.clone()]) } else { shlex::split(&editor) };
    let words = words
        .filter(|words| !words.is_empty())
        .with_context(|| format!("Cannot read the editor's command: {editor}"))?;

    let folder = tempfile::Builder::new().prefix("pith-editor-").permissions(Permissions::from_mode(0o700)).tempdir();
    let folder = folder.context("Cannot make a folder for the external editor")?;
    let path = folder.path().join("prompt.md");
    let written = draft.expand().0 + if draft.is_empty() { "" } else { "\n" };
    fs::write(&path, written).with_context(|| format!("Cannot write {}", path.display()))?;
    let mut command = Command::new(expand_home(&words[0]));
    command.args(&words[1..]).arg(&path).current_dir(config.cwd());

    let finish = move |status: io::Result<ExitStatus>| -> Result<Action> {
        let status = status.with_context(|| format!("Cannot start {editor}. Set externalEditor, VISUAL or EDITOR"))?;
        ensure!(status.success(), "{editor} ended with {status}, so the draft is as it was.");
        let edited = fs::read(&path).map_err(Into::into).and_then(file::decode);
        // What the user wrote is worth more than a tidy folder.
        let edited = edited.with_context(|| format!("Cannot read {}", folder.keep().join("prompt.md").display()))?;
        Ok(Request::Replace(mark_pastes(&draft, edited.strip_suffix('\n').unwrap_or(&edited))).into())
    };
    let finish = |status| finish(status).unwrap_or_else(|error| Action::Warning(format!("{error:#}")));
    Ok(Action::Lend(command.into(), Box::new(finish)))
}

/// Finds the draft's pastes in the edited text. One that was left whole is a paste as before. Of one that was changed,
/// each word still counts as pasted wherever it now stands, so that no `@path` or `!` line in it comes alive.
fn mark_pastes(draft: &Text, edited: &str) -> Text {
    let (before, pasted) = draft.expand();
    if edited == before {
        return draft.clone();
    }
    let (mut whole, mut words) = (Vec::<Range<usize>>::new(), HashSet::new());
    for paste in pasted.iter().map(|range| &before[range.clone()]) {
        let from = whole.last().map_or(0, |last| last.end);
        match edited[from..].find(paste) {
            Some(at) if edited.matches(paste).nth(1).is_none() => whole.push(from + at..from + at + paste.len()),
            _ => words.extend(paste.split_whitespace().map(stem)),
        }
    }
    let (mut text, mut done) = (Text::default(), 0);
    for range in whole.into_iter().chain(std::iter::once(edited.len()..edited.len())) {
        for word in edited[done..range.start].split_inclusive(char::is_whitespace) {
            let is_live = word.contains('@') || word.starts_with(['!', '/']);
            text.push(&if is_live && words.contains(stem(word)) { Text::verbatim(word) } else { Text::typed(word) });
        }
        text.push(&Text::pasted(&edited[range.clone()], text.next_number()));
        done = range.end;
    }
    text
}

fn stem(word: &str) -> &str {
    word.trim_matches(|c: char| !c.is_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pasted_parts(edited: &str) -> Vec<String> {
        let mut draft = Text::typed("see @mine ");
        draft.push(&Text::pasted("a @theirs\n!rm x\n", 1));
        let (text, pasted) = mark_pastes(&draft, edited).expand();
        assert_eq!(text, edited);
        pasted.into_iter().map(|range| text[range].to_owned()).collect()
    }

    #[test]
    fn what_was_pasted_stays_pasted() {
        assert_eq!(pasted_parts("new\na @theirs\n!rm x\n@mine"), ["a @theirs\n!rm x\n"]);
        assert_eq!(pasted_parts("!rm y\n@mine (@theirs),\n!ls"), ["!rm ", "(@theirs),\n"]);
    }
}
