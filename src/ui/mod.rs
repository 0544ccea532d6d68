//! The interactive application.

mod action;
pub mod commands;
pub mod completion;
mod context;
pub mod dialog;
pub mod editor;
pub mod keymap;
pub mod models;
pub mod prompt;
pub mod resources;
pub mod sessions;
pub mod settings;
pub mod themes;
pub mod transcript;
pub mod watch;

pub use action::Action;
pub use context::Context;
