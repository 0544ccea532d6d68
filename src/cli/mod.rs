//! The command line.

pub mod auth;
pub mod headless;
pub mod models;
pub mod output;
pub mod sessions;

pub fn run() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
