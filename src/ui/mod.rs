//! The interactive application.

pub mod dialog;
pub mod editor;
pub mod keymap;
