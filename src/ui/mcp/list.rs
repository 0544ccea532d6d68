//! The list of servers, which follows their states while it is open.

use std::borrow::Cow;
use std::rc::Rc;

use smol::Task;

use super::menu;
use crate::agent::mcp::{Server, State};
use crate::term::{Canvas, Input};
use crate::ui::dialog::{Dialog, Env, Item, Picker};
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

struct Live {
    picker: Picker<Row>,
    _redrawing: Task<()>,
}

/// Those that need attention come first.
pub fn open(cx: &Context) -> Action {
    let mut servers = cx.agent.mcp().servers();
    servers.sort_by_key(|server| (!server.is_down(), server.state() == State::Disabled));
    let (menu_cx, task_cx) = (cx.clone(), cx.clone());
    let picker =
        Picker::new("MCP servers", servers.into_iter().map(Row).collect(), move |row| menu::open(&menu_cx, &row.0));
    let _redrawing = cx.agent.executor().spawn(async move {
        loop {
            task_cx.redraw();
            task_cx.agent.mcp().changed().await;
        }
    });
    Action::open(Live { picker, _redrawing })
}

impl Dialog for Live {
    fn height(&mut self, width: usize, env: Env) -> usize {
        self.picker.height(width, env)
    }

    fn draw(&mut self, canvas: &mut Canvas, env: Env) {
        self.picker.draw(canvas, env);
    }

    fn handle(&mut self, input: &Input, env: Env) -> Option<Action> {
        self.picker.handle(input, env)
    }
}
