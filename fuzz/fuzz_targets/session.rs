//! A session file of any bytes opens or is refused, and then gives a context, a tree and exports.
#![no_main]

use pith::export::{Hidden, html, markdown};
use pith::render::Theme;
use pith::session::{Session, for_model};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = std::env::temp_dir().join(format!("pith-fuzz-{}.jsonl", std::process::id()));
    std::fs::write(&path, bytes).unwrap();
    let opened = Session::read(&path);
    std::fs::remove_file(&path).unwrap();
    let Ok(session) = opened else { return };

    for_model(&session.context());
    session.context_tokens();
    assert_eq!(session.outline().len(), session.entries().len());
    assert!(session.fork(session.leaf()).branch().len() >= session.branch().len());
    assert!(!html(&session, &Theme::dark()).contains("<script"));
    markdown(&session, Hidden::Include);
});
