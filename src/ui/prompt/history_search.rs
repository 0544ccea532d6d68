//! The search through earlier prompts.

use std::borrow::Cow;

use super::Request;
use super::record::Record;
use crate::term::{Canvas, Input};
use crate::ui::Action;
use crate::ui::dialog::{Dialog, Env, Expects, Frame, Item, List, ListEvent};
use crate::ui::keymap::KeyAction;

struct HistorySearch(List<Record>);

/// `entries` are newest first.
pub fn open(entries: Vec<Record>) -> Action {
    Action::open(HistorySearch(List::new(entries).filtered("")))
}

impl Item for Record {
    fn label(&self) -> Cow<'_, str> {
        self.text.as_str().into()
    }
}

impl HistorySearch {
    fn frame(&self) -> Frame {
        let frame = Frame::new("Earlier prompts").note(&self.0.position());
        frame.hint(KeyAction::Confirm, "edit").hint(KeyAction::HistorySearch, "next").hint(KeyAction::Cancel, "close")
    }
}

impl Dialog for HistorySearch {
    fn height(&mut self, width: usize, env: Env) -> usize {
        self.0.height_in(&self.frame(), width, env)
    }

    fn draw(&mut self, canvas: &mut Canvas, env: Env) {
        self.0.draw_in(self.frame(), canvas, env);
    }

    fn handle(&mut self, input: &Input, env: Env) -> Option<Action> {
        let down = env.keymap.keys(KeyAction::ListDown).first().map(|&key| Input::Key(key));
        let again = down.filter(|_| env.is(input, KeyAction::HistorySearch));
        match self.0.handle(again.as_ref().unwrap_or(input), env) {
            ListEvent::Chosen => Some(Action::from(Request::Replace(self.0.selected()?.to_text())).closing()),
            ListEvent::Cancelled => Some(Action::CloseDialog),
            _ => None,
        }
    }

    fn expects(&self) -> Expects {
        self.0.expects()
    }
}
