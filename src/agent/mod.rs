//! The agent.

pub mod provider;
