//! What surrounds the conversation: the header, the footer and the word on what the agent is doing.

mod branch;
pub mod footer;
pub mod header;
mod status;

pub use branch::Branch;
pub use footer::Footer;
pub use status::Status;
