//! Content to styled lines: wrapping, Markdown, highlighting, diffs and themes.
//!
//! Everything here is a pure function of its text, a width and a [`Theme`]. Nothing does I/O.

pub mod diff;
pub mod highlight;
pub mod markdown;
pub mod theme;
pub mod units;
mod wrap;

pub use theme::{Role, Theme};
pub use wrap::{Break, Flow, truncate, wrap};
