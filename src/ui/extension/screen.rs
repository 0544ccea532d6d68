//! What an extension needs in order to draw: the size, the theme and the keys. One that has asked is told of changes.

use std::cell::RefCell;
use std::rc::Rc;

use serde_json::{Value, json};

use super::input::key_name;
use super::{News, Stage, ansi};
use crate::agent::Event;
use crate::agent::extension::Extension;
use crate::render::{Role, Theme};
use crate::term::Size;
use crate::ui::commands;
use crate::ui::keymap::{Keymap, TABLE};

#[derive(Default)]
pub(super) struct Watchers {
    extensions: RefCell<Vec<Rc<Extension>>>,
    last: RefCell<Option<Screen>>,
}

struct Screen {
    size: Size,
    theme: Rc<Theme>,
    keymap: Rc<Keymap>,
    branch: Option<String>,
}

impl Stage {
    /// Call it for each frame. `branch` is the repository's.
    pub fn see_screen(&self, size: Size, branch: &Option<String>) {
        let (theme, keymap) = (self.cx.theme(), self.cx.keymap());
        let last = self.screen.last.borrow();
        let has_theme = last.as_ref().is_some_and(|last| Rc::ptr_eq(&last.theme, &theme));
        let is_same = |last: &Screen| (last.size, &last.branch) == (size, branch) && Rc::ptr_eq(&last.keymap, &keymap);
        if has_theme && last.as_ref().is_some_and(is_same) {
            return;
        }
        drop(last);
        self.screen.last.replace(Some(Screen { size, theme, keymap, branch: branch.clone() }));
        for watcher in self.screen.extensions.borrow().iter() {
            watcher.notify("screen", self.describe_screen());
            self.note(if has_theme { News::Nothing } else { News::Paintings });
        }
    }

    /// What extensions show may depend on the session, so those with views are told when that may have changed.
    pub fn on_event(&self, event: &Event) {
        if !matches!(event, Event::Reply(_) | Event::ToolProgress { .. } | Event::ShellProgress(_)) {
            let has_view = |it: &&Rc<Extension>| self.views.borrow().iter().any(|view| Rc::ptr_eq(&view.owner, it));
            self.screen.extensions.borrow().iter().filter(has_view).for_each(|it| it.notify("refresh", Value::Null));
        }
    }

    pub(super) fn watch_screen(&self, extension: &Rc<Extension>) -> Value {
        let mut watchers = self.screen.extensions.borrow_mut();
        watchers.retain(|other| other.is_alive() && !Rc::ptr_eq(other, extension));
        watchers.push(extension.clone());
        self.describe_screen()
    }

    fn describe_screen(&self) -> Value {
        let last = self.screen.last.borrow();
        let Some(Screen { size, theme, keymap, branch }) = &*last else { return Value::Null };
        let keys = TABLE
            .iter()
            .map(|row| (row.id, Value::from_iter(keymap.keys(row.action).iter().map(|key| key_name(*key)))));
        json!({
            "columns": size.cols,
            "rows": size.rows,
            "isDark": theme.is_dark(),
            "styles": Value::from_iter(Role::all().map(|role| (role.name(), ansi::codes(theme.fg(role))))),
            "themes": self.cx.themes.names(),
            "keys": Value::from_iter(keys),
            "branch": branch,
            "commands": Value::from_iter(commands::built_in().iter().map(|it| json!({"name": it.name, "description": it.about}))),
        })
    }
}
