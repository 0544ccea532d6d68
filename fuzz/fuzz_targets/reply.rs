//! Any events, a line each, give every protocol a finished reply that can be sent back.
#![no_main]

use std::sync::Arc;

use pith::agent::provider::{Decoder, Options, Request, encode_body};
use pith::config::models::Model;
use pith::session::{Message, StopReason, ThinkingLevel};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for api in ["openai-completions", "anthropic-messages", "openai-responses", "google-generative-ai"] {
        let model = Arc::new(Model { api: api.into(), reasoning: true, ..Model::default() });
        let mut decoder = Decoder::new(model.clone(), ThinkingLevel::Low, None);
        text.lines().for_each(|line| decoder.feed(format!("data: {line}\n\n").as_bytes()));
        decoder.end("text/event-stream");
        let (reply, failure) = decoder.finish();
        assert_eq!(reply.stop_reason == StopReason::Error, failure.is_some());
        assert!(
            reply.tool_calls().all(|call| !call.id.is_empty() && !call.name.is_empty() && call.arguments.is_object())
        );
        let request = Request { model, messages: vec![Arc::new(Message::Assistant(reply))], ..Request::default() };
        assert!(encode_body(&request, &Options::default()).is_some());
    }
});
