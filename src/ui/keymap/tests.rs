use serde_json::json;

use super::*;
use crate::term::{KeyCode, Mods};

fn key(written: &str) -> Key {
    parse_key(written).unwrap()
}

#[test]
fn every_default_key_parses_and_its_label_reads_back() {
    let written = TABLE.iter().flat_map(|row| [row.keys, row.wsl_keys.unwrap_or("")]).flat_map(str::split_whitespace);
    for written in written {
        assert_eq!(parse_key(&key_label(key(written))), Some(key(written)), "{written}");
    }
}

#[test]
fn keys_are_read_in_any_case_and_order() {
    assert_eq!(key("Shift+CTRL+P"), Key::new(KeyCode::Char('p'), Mods::CTRL | Mods::SHIFT));
    assert_eq!(key("Ctrl+L"), Key::ctrl('l'));
    assert_eq!(key("ctrl++"), Key::ctrl('+'));
    assert_eq!(key("F5"), Key::plain(KeyCode::F(5)));
    assert_eq!(["", "ctrl+", "hyper+x", "f13", "ctrl+enterr"].map(parse_key), [None; 5]);
}

#[test]
fn no_two_defaults_of_one_context_share_a_key() {
    for platform in [Platform::Unix, Platform::Wsl] {
        let keymap = Keymap::new(platform);
        // The two pickers that save with Ctrl+S are never open together.
        for row in TABLE.iter().filter(|row| row.action != KeyAction::SaveThinking) {
            assert_eq!(KeyAction::from_id(row.id), Some(row.action));
            for &key in keymap.keys(row.action) {
                assert_eq!(keymap.action(row.context, key), Some(row.action), "{}", key_label(key));
            }
        }
    }
}

#[test]
fn an_object_replaces_defaults_and_wins_their_keys() {
    let file =
        json!({"$schema": "x", "tui.editor.historyPrevious": "ctrl+p", "app.tools.expand": [], "app.exit": "ctrl+d"});
    let (keymap, problems) = Keymap::configured(Platform::Unix, &file);
    assert_eq!(problems, [""; 0]);
    assert_eq!(keymap.action(KeyContext::Editor, key("ctrl+p")), Some(KeyAction::HistoryPrevious));
    assert_eq!(keymap.action(KeyContext::App, key("ctrl+p")), None);
    assert_eq!(keymap.action(KeyContext::Sessions, key("ctrl+p")), Some(KeyAction::TogglePath));
    assert_eq!(keymap.labels(KeyAction::ExpandTools), "");
    assert!(keymap.matches(key("ctrl+d"), KeyAction::DeleteForward));
}

#[test]
fn an_array_adds_keys_to_actions_and_commands() {
    let file =
        json!([{"keys": ["F5"], "command": "pi:send", "title": "Send"}, {"keys": "ctrl+k", "command": "pi:compact"}]);
    let (keymap, problems) = Keymap::configured(Platform::Unix, &file);
    assert_eq!(problems, [""; 0]);
    assert_eq!(keymap.labels(KeyAction::Submit), "Enter, F5");
    assert_eq!(keymap.command(key("ctrl+k")), Some("compact"));
    assert_eq!(keymap.labels(KeyAction::KillToLineEnd), "");
}

#[test]
fn a_bad_entry_is_named_and_the_rest_apply() {
    let file = json!({"app.nothing": "f1", "app.exit": "ctrl+qq", "app.clear": 3, "app.session.new": "f2"});
    let (keymap, problems) = Keymap::configured(Platform::Unix, &file);
    let expected = [
        r#""app.nothing": no action has this id"#,
        r#""app.exit": "ctrl+qq" is not a key"#,
        r#""app.clear": expected a key or a list of keys"#,
    ];
    assert_eq!(problems, expected);
    assert_eq!([KeyAction::Exit, KeyAction::NewSession].map(|action| keymap.labels(action)), ["Ctrl+D", "F2"]);
}

#[test]
fn every_action_with_a_default_has_a_key_that_old_terminals_send() {
    let is_plain = |&Key { code, mods }: &Key| match code {
        KeyCode::Char(c) if mods.contains(Mods::CTRL) => {
            !mods.contains(Mods::SHIFT) && "abcdefgjklnopqrstuvwxyz]\\-".contains(c)
        }
        KeyCode::Enter | KeyCode::Backspace | KeyCode::Escape => (mods - Mods::ALT).is_empty(),
        _ => !mods.contains(Mods::SUPER),
    };
    for keymap in [Platform::Unix, Platform::Wsl].map(Keymap::new) {
        for row in TABLE.iter().filter(|row| !row.keys.is_empty()) {
            assert!(keymap.keys(row.action).iter().any(is_plain), "{}", row.id);
        }
    }
}

#[test]
fn a_label_reads_back_whatever_the_character() {
    for c in ('\0'..'\u{2200}').flat_map(|c| ["", "shift+", "ctrl+", "alt+shift+"].map(|mods| format!("{mods}{c}"))) {
        assert_eq!(parse_key(&c).and_then(|key| parse_key(&key_label(key))), parse_key(&c), "{c:?}");
    }
}
