//! Choosing a model and its thinking level, signing in and out, and the llama.cpp router.

mod llama;
mod login;
mod picker;
mod scope;
mod thinking;

pub use llama::llama;
pub use login::{login, login_completions, logout, logout_completions, welcome};
pub use picker::{model, model_completions};
pub use scope::scoped_models;
pub use thinking::{cycle_thinking, thinking, thinking_completions};

use super::{Action, Context};
use crate::config::models::{Choice, NO_MODEL};

/// Rows of a list in view at once.
const LIST_ROWS: usize = 10;

/// Switches to the next or the previous model in scope.
pub fn cycle_model(cx: &Context, forward: bool) -> Action {
    let current = cx.agent.model();
    match cx.agent.registry().cycle(current.as_deref(), forward) {
        Some(choice) => cx.agent.set_model(&choice).into(),
        None if current.is_none() => Action::Warning(NO_MODEL.into()),
        None => Action::Info("There is no other model to switch to. See /scoped-models and /login.".into()),
    }
}

/// Makes `choice` the session's model, and says so.
fn switch_to(cx: &Context, choice: &Choice) -> Action {
    cx.agent.set_model(choice);
    Action::Info(format!("Model: {}", choice.model.reference()))
}
