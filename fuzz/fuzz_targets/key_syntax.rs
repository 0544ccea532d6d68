//! Any text is a key or not, without a panic, and a key's label reads back as that key.
#![no_main]

use pith::ui::keymap::{Keymap, Platform, key_label, parse_key};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(key) = parse_key(text) {
        assert_eq!(parse_key(&key_label(key)), Some(key));
    }
    if let Ok(file) = text.parse() {
        Keymap::configured(Platform::Unix, &file);
    }
});
