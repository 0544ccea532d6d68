//! The completion.
