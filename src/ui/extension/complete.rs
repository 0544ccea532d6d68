//! Suggestions from extensions: for the arguments of their commands, and for words that start with their characters.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use smol::Task;

use crate::agent::extension::Extension;
use crate::ui::Context;
use crate::ui::completion::{Claim, Source, Spot, Suggestion};

const MOST_SUGGESTIONS: usize = 1000;

pub struct Completions {
    cx: Context,
    /// Dropping it withdraws the request.
    asking: Option<Task<()>>,
    found: Rc<RefCell<Option<Vec<Suggestion>>>>,
}

impl Completions {
    pub fn new(cx: Context) -> Self {
        Self { cx, asking: None, found: Rc::default() }
    }

    /// Who completes the end of `line`, with what parameters, and how much of it.
    fn request<'a>(&self, start: usize, line: &'a str) -> Option<(Rc<Extension>, Value, &'a str)> {
        let extensions = self.cx.agent.extensions();
        let command = extensions.command_in(line).filter(|(command, _)| start == 0 && command.item.completes);
        if let Some(((command, _), (_, typed))) = command.zip(line.split_once(' ')) {
            return Some((command.extension.clone(), command.params(typed.trim_start()), typed.trim_start()));
        }
        let word = line.rsplit(char::is_whitespace).next()?;
        let trigger = word.chars().next()?;
        let extension = extensions.all().into_iter().find(|it| it.offer().triggers.contains(&trigger))?;
        Some((extension, json!({"line": line, "word": word}), word))
    }
}

impl Source for Completions {
    fn claim(&mut self, spot: &Spot) -> Option<Claim> {
        let (start, line) = spot.before();
        let (extension, params, typed) = self.request(start, line).filter(|_| !spot.shell)?;
        let is_argument = params.get("args").is_some();
        let (cx, found) = (self.cx.clone(), self.found.clone());
        self.asking = Some(self.cx.agent.executor().spawn(async move {
            let answer = cx.agent.extensions().consult(&extension, "complete", params).await;
            let items = answer.as_array().into_iter().flatten().take(MOST_SUGGESTIONS);
            found.replace(Some(items.filter_map(suggestion).collect()));
            cx.redraw();
        }));
        let range = spot.cursor - typed.len()..spot.cursor;
        Some(Claim { range, query: typed.into(), complete: is_argument, sends: is_argument })
    }

    /// The answer comes on this thread, so there is no waiting for it.
    fn suggestions(&mut self, _: Duration) -> Option<Vec<Suggestion>> {
        self.found.take()
    }

    fn release(&mut self) {
        self.asking = None;
        self.found.take();
    }
}

fn suggestion(item: &Value) -> Option<Suggestion> {
    let value = item["value"].as_str()?;
    let plain = |name: &str, otherwise: &str| super::parse(item[name].as_str().unwrap_or(otherwise)).0.text().into();
    Some(Suggestion {
        label: plain("label", value),
        detail: plain("description", ""),
        insert: (value.into(), ""),
        leads_on: false,
    })
}
