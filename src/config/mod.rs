//! Configuration.

pub mod models;
