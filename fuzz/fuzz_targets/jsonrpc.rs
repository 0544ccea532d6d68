//! Nothing that an extension or an MCP server sends makes reading it panic, and a message is written as one line.
#![no_main]

use pith::agent::jsonrpc::Message;
use pith::agent::mcp::auth::Challenge;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    Challenge::parse(&String::from_utf8_lossy(bytes), None);
    for message in Message::parse(bytes).into_iter().flatten() {
        let line = message.into_line();
        assert_eq!(line.find('\n'), Some(line.len() - 1));
        assert_eq!(Message::parse(line.as_bytes()).unwrap().len(), 1);
    }
});
