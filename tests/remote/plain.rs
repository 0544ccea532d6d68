//! Line mode, and `pith doctor`.

use pith_testkit::sandbox::Sandbox;
use pith_testkit::server::{call, say};
use pith_testkit::terminal::Setup;
use serde_json::json;

#[test]
fn a_dumb_terminal_gets_lines_and_no_escape_sequence() {
    let sandbox = Sandbox::new();
    sandbox.server.script([
        call("bash", json!({"command": "printf 'from the to''ol\\033[2J'"})),
        say("**All** done\x1b[2J"),
        say("First.\n\nSecond\n\nThird").stall(),
    ]);
    let mut pith = Setup::default().start(sandbox.env("TERM", "dumb").command(&[]));
    pith.wait_draft(">").send("go\r").wait_for("from the tool").wait_for("All done").wait_draft(">");
    pith.send("more\r").wait_for("First.").send("\x03").wait_for("Third").wait_draft(">");
    pith.send("!echo $((6*7))\r").wait_for("42").wait_draft(">").send("/name job\r").wait_for("job").send("\x04");
    assert_eq!(pith.wait_exit(), 0);
    assert_eq!(pith.view(|view| view.count("\x1b")), 0);
    assert_eq!(sandbox.server.last_request().user_texts(), ["go", "more"]);
}

#[test]
fn the_doctor_names_each_lack_with_its_fix_and_no_secret() {
    let sandbox = Sandbox::new();
    sandbox.env("COLORTERM", "").env("ANTHROPIC_API_KEY", "sk-secret");
    let mut doctor = Setup::sized(120, 40).start(sandbox.command(&["doctor"]));
    assert_eq!(doctor.wait_exit(), 0);
    doctor.assert_restored();
    let report = doctor.everything();
    for found in ["Kitty protocol", " ms", "set COLORTERM=truecolor", "anthropic (ANTHROPIC_API_KEY)", "sh\n"] {
        assert!(report.contains(found), "no {found:?} in:\n{report}");
    }
    assert!(!report.contains("sk-secret"));
}

#[test]
fn the_doctors_advice_wraps_between_words() {
    let sandbox = Sandbox::new();
    let mut doctor = Setup::sized(60, 40).start(sandbox.env("COLORTERM", "").command(&["doctor"]));
    assert_eq!(doctor.wait_exit(), 0);
    doctor.wait_for("24-bit colour, set\n             COLORTERM=truecolor");
}
