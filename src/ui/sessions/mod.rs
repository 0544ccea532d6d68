//! The sessions.
