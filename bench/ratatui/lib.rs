//! pith's terminal layer alone, which builds much sooner than all of pith.

#[path = "../../src/term/mod.rs"]
pub mod term;
