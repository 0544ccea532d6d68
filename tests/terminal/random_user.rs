//! A seeded random user, against a provider that fails at random. Whatever happens, nothing typed is lost.
//!
//! Each message is one character that occurs nowhere else, so that no other edit can break it up. The user never
//! deletes, so each must end in a session or in the saved draft.

use std::fs;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use pith_testkit::sandbox::{Sandbox, wait_until};
use pith_testkit::server::{Step, call, error, raw, say, think};
use pith_testkit::terminal::{MODES, Setup, Terminal};
use serde_json::json;

const LIVES: usize = 3;
const STEPS: usize = 40;
const HARMLESS_KEYS: [&str; 18] = [
    "<left>",
    "<right>",
    "<home>",
    "<end>",
    "<alt+b>",
    "<alt+f>",
    "<ctrl+j>",
    "<pageup>",
    "<pagedown>",
    "<ctrl+up>",
    "<ctrl+end>",
    "<ctrl+o>",
    "<ctrl+t>",
    "<shift+tab>",
    "<alt+up>",
    "<ctrl+x>",
    "some words ",
    "é中🦀",
];
/// Bound to keys, so that they run whatever is in the editor.
const COMMANDS: [&str; 5] = ["mode", "compact", "reload", "clone", "new"];
const DIALOGS: [&str; 4] = ["model", "settings", "hotkeys", "resume"];

fn any_reply(random: &mut Rng) -> Step {
    let markdown = "# Title\n\nSome **prose**, 日本語 and `code`.\n\n- item\n\n| a | b |\n|-|-|\n| 1 | 2 |\n\n```rust\nfn f() {}\n```\n\n";
    let text = markdown.repeat(random.usize(1..20));
    match random.u8(..10) {
        0 => error(*random.choice(&[400, 429, 500]).unwrap(), "on purpose"),
        1 => say(text).cut(),
        2 => raw(["data: {broken\n\n"]),
        3 => think(text).stall(),
        4 => call("bash", json!({"command": "echo $$ >> pids; seq 3000; exec sleep 600"})),
        5 => call("write", json!({"path": "a.md", "content": text})).call("read", json!({"path": "missing"})),
        6 => say(text).pieces(40).paced(Duration::from_millis(1)),
        _ => say(text),
    }
}

/// Types a new mark, and waits until the editor has it.
fn type_mark(pith: &Terminal, marks: &mut Vec<char>) {
    let mark = char::from_u32(0xac00 + marks.len() as u32).unwrap();
    marks.push(mark);
    pith.send(mark.to_string()).wait("the mark", |view| view.cursor_row().contains(mark));
}

fn act(pith: &Terminal, random: &mut Rng, marks: &mut Vec<char>) {
    let key_of = |index: usize| format!("<alt+{}>", index + 1);
    let place = (random.usize(..110), random.usize(..45));
    match random.u8(..12) {
        0..3 => {
            type_mark(pith, marks);
            pith.keys(["<enter>", "<alt+enter>"][random.usize(..2)]);
        }
        3 => {
            // With a draft, Esc only interrupts.
            type_mark(pith, marks);
            pith.keys("<esc>");
        }
        4 => _ = pith.paste(&"pasted\tline\n".repeat(random.usize(1..30))),
        5 => _ = pith.mouse(random.choice([0, 32, 64, 65]).unwrap(), place).release((place.1, place.0)),
        6 => _ = pith.resize(random.usize(2..120), random.usize(1..50)).keys("<left>").resize(80 + place.0 / 4, 24),
        7 => _ = pith.keys(&key_of(random.usize(..COMMANDS.len()))),
        8 => _ = pith.keys(&key_of(COMMANDS.len() + random.usize(..DIALOGS.len()))).keys("<down><pagedown><up><esc>"),
        _ => _ = pith.keys(random.choice(HARMLESS_KEYS).unwrap()),
    }
}

fn text_under(folder: &Path) -> String {
    let read = |path: &Path| if path.is_dir() { text_under(path) } else { fs::read_to_string(path).unwrap() };
    fs::read_dir(folder).into_iter().flatten().map(|entry| read(&entry.unwrap().path())).collect()
}

fn run(seed: u64) {
    let (mut random, sandbox, mut marks) = (Rng::with_seed(seed), Sandbox::new(), Vec::new());
    let names = COMMANDS.iter().chain(&DIALOGS).zip(1..);
    let bindings: Vec<_> =
        names.map(|(name, digit)| json!({"keys": format!("alt+{digit}"), "command": format!("pi:{name}")})).collect();
    sandbox.agent_file("keybindings.json", json!(bindings).to_string());
    sandbox.settings(json!({"compaction": {"keepRecentTokens": 50}}));
    sandbox.server.script((0..LIVES * STEPS).map(|_| any_reply(&mut random)).collect::<Vec<_>>());

    for _ in 0..LIVES {
        let mut pith = Setup { kitty_keys: random.bool(), ..Setup::default() }
            .open(&sandbox, &[&MODES[random.usize(..2)][..], &["-c"]].concat());
        (0..STEPS).for_each(|_| act(&pith, &mut random, &mut marks));
        type_mark(&pith, &mut marks);
        match random.choice([None, Some(libc::SIGTERM), Some(libc::SIGHUP)]).unwrap() {
            None => assert_eq!(pith.hang_up().wait_exit(), 0),
            Some(signal) => {
                pith.signal(signal);
                assert_eq!(pith.wait_exit(), 0, "{}", pith.screen());
                pith.assert_restored();
            }
        }
        let kept =
            text_under(&sandbox.agent_dir.join("sessions")) + &text_under(&sandbox.agent_dir.join("pith/drafts"));
        assert_eq!(marks.iter().filter(|mark| !kept.contains(**mark)).collect::<String>(), "", "these were lost");
    }
    for pid in fs::read_to_string(sandbox.project.join("pids")).unwrap_or_default().lines() {
        let tool = rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap();
        wait_until("every tool has gone", || rustix::process::test_kill_process(tool).is_err());
    }
}

#[test]
fn nothing_is_lost_whatever_the_user_and_the_provider_do() {
    for seed in 0..std::env::var("PITH_TEST_RANDOM_RUNS").map_or(4, |runs| runs.parse().unwrap()) {
        println!("run {seed}");
        run(seed);
    }
}
