//! The dialog of a sign-in with a browser.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::Result;

use super::dialog::{Ask, Dialog, Env};
use super::{Action, Context};
use crate::agent::provider::consent::{Consent, INSTRUCTIONS};
use crate::term::{Canvas, Input};

/// Shows the page, and gives `finish` the code from the browser or from the user, whichever is first.
pub fn ask(
    cx: &Context,
    title: &str,
    consent: Rc<Consent>,
    finish: impl AsyncFn(&Context, &str) -> Result<Action> + 'static,
) -> Action {
    consent.open_browser(cx.agent.registry().environment());
    let message =
        format!("Open this page, whose address is also on your clipboard:\n\n{}\n\n{INSTRUCTIONS}", consent.url);
    let copy = Action::Copy(consent.url.clone());
    let finish = {
        let (cx, finish) = (cx.clone(), Rc::new(finish));
        move |code: Result<String>| {
            let (task_cx, finish) = (cx.clone(), finish.clone());
            cx.spawn(async move { finish(&task_cx, &code?).await });
        }
    };
    let has_returned = Rc::new(Cell::new(false));
    let (returned, finish_return, awaited) = (has_returned.clone(), finish.clone(), consent.clone());
    let _listening = cx.agent.executor().spawn(async move {
        finish_return(awaited.code_from_browser().await);
        returned.set(true);
    });
    let ask = Ask::new(title, move |pasted| {
        finish(Ok(consent.code_in(pasted)?));
        Ok(Action::None)
    });
    Action::Many(vec![copy, Action::open(AwaitingBrowser { ask: ask.message(&message), has_returned, _listening })])
}

/// A question that goes away if the browser answers it. Closing it stops the listening.
struct AwaitingBrowser {
    ask: Ask,
    has_returned: Rc<Cell<bool>>,
    _listening: smol::Task<()>,
}

impl Dialog for AwaitingBrowser {
    fn height(&mut self, width: usize, env: Env) -> usize {
        self.ask.height(width, env)
    }

    fn draw(&mut self, canvas: &mut Canvas, env: Env) {
        self.ask.draw(canvas, env);
    }

    fn handle(&mut self, input: &Input, env: Env) -> Option<Action> {
        self.ask.handle(input, env)
    }

    fn is_done(&self) -> bool {
        self.has_returned.get()
    }
}
