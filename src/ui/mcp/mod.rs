//! `/mcp`: the list of servers, and a menu for each.

mod list;
mod menu;

use std::rc::Rc;

use anyhow::{Result, ensure};

use super::{Action, Context, consent};
use crate::agent::mcp::auth::SignIn;
use crate::agent::mcp::{Server, Verb};

pub fn run(cx: &Context, argument: &str) -> Result<Action> {
    ensure!(cx.config.wants_mcp(), "MCP is switched off.");
    let mcp = cx.agent.mcp();
    mcp.sync();
    Ok(match mcp.command(argument)? {
        Some((Verb::Login, server)) => sign_in(cx, &server),
        Some((Verb::Logout, server)) => Action::Info(server.sign_out()?),
        Some((Verb::Reconnect, server)) => reconnect(cx, &server),
        None if mcp.servers().is_empty() => Action::Info(mcp.report()),
        None => list::open(cx),
    })
}

pub fn completions(cx: &Context, _: &str) -> Vec<(String, String)> {
    let mut rows = Vec::new();
    for server in cx.agent.mcp().servers() {
        let verbs = Verb::ALL.iter().filter(|(_, verb)| *verb == Verb::Reconnect || server.account().is_some());
        rows.extend(verbs.map(|(word, _)| (format!("{word} {}", server.entry().name), server.summary())));
    }
    rows
}

fn sign_in(cx: &Context, server: &Rc<Server>) -> Action {
    let (task_cx, server) = (cx.clone(), server.clone());
    let title = format!("Sign in to {}", server.entry().name);
    let notice = Action::Flash(format!("{title}…"));
    cx.spawn(async move {
        let flow = SignIn::start(server).await?;
        Ok(consent::ask(&task_cx, &title, flow.consent.clone(), async move |_, code| {
            flow.finish(code).await.map(Action::Info)
        }))
    });
    notice
}

fn reconnect(cx: &Context, server: &Rc<Server>) -> Action {
    let server = server.clone();
    cx.start(async move { server.reconnect().await.map_or(Action::None, Action::Info) });
    Action::None
}
