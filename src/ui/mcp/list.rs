//! The list of servers, which follows their states while it is open.

use std::borrow::Cow;
use std::rc::Rc;

use super::menu;
use crate::agent::mcp::{Server, State};
use crate::ui::dialog::{Item, Picker, Tended};
use crate::ui::{Action, Context};

struct Row(Rc<Server>);

impl Item for Row {
    fn label(&self) -> Cow<'_, str> {
        self.0.entry().name.clone().into()
    }

    fn detail(&self) -> Cow<'_, str> {
        self.0.summary().into()
    }
}

/// Those that need attention come first.
pub fn open(cx: &Context) -> Action {
    let mut servers = cx.agent.mcp().servers();
    servers.sort_by_key(|server| (!server.is_down(), server.state() == State::Disabled));
    let (menu_cx, task_cx) = (cx.clone(), cx.clone());
    let picker =
        Picker::new("MCP servers", servers.into_iter().map(Row).collect(), move |row| menu::open(&menu_cx, &row.0));
    let redraw = async move {
        loop {
            task_cx.redraw();
            task_cx.agent.mcp().changed().await;
        }
    };
    Action::open(Tended::new(cx, picker, redraw))
}
