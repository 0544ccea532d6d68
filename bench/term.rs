//! Decoding input, and drawing and diffing frames of 120 by 40 cells.

use std::time::{Duration, Instant};

use divan::Bencher;
use divan::counter::BytesCount;
use pith::term::{Budget, Capabilities, Color, Decoder, Line, Mode, Screen, Size, Style};

const SIZE: Size = Size { cols: 120, rows: 40 };

#[divan::bench(args = ["keys", "paste"])]
fn decode(bencher: Bencher, kind: &str) {
    let bytes = match kind {
        "keys" => "hello 世界\x1b[1;5D\x1b[13;2u\x1b[<64;10;5M".repeat(25_000),
        _ => format!("\x1b[200~{}\x1b[201~", "a line of a pasted file, with é and 日本語\r".repeat(200_000)),
    };
    bencher.counter(BytesCount::of_str(&bytes)).bench_local(|| {
        let (mut decoder, now, mut out) = (Decoder::new(Duration::ZERO), Instant::now(), Vec::new());
        for chunk in bytes.as_bytes().chunks(4096) {
            out.clear();
            decoder.feed(chunk, now, &mut out);
        }
        out
    });
}

/// What changes from one frame to the next.
#[derive(Clone, Copy, Debug)]
enum Change {
    Typing,
    Streaming,
    Scrolling,
    Everything,
}

impl Change {
    const ALL: [Change; 4] = [Change::Typing, Change::Streaming, Change::Scrolling, Change::Everything];

    /// The first row in view, the length of the last, and the length of the draft.
    fn state(self, frame: usize) -> (usize, usize, usize) {
        match self {
            Change::Typing => (0, 0, frame % 100),
            Change::Streaming => (0, frame * 4 % 100, 0),
            Change::Scrolling => (frame % 500, 0, 0),
            Change::Everything => (frame % 10 * 50, 0, 0),
        }
    }
}

const TAIL: &str =
    "the quick brown fox jumps over the lazy dog while five boxing wizards jump quickly past a sphinx of quartz";

/// Rows of plain text, a coloured word, and plain text again.
fn rows() -> Vec<[String; 3]> {
    let words: Vec<_> = TAIL.split(' ').collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |count| (0..count).map(|_| format!("{} ", words[random.usize(..words.len())])).collect::<String>();
    (0..600).map(|_| [text(7), text(1), text(7)]).collect()
}

#[divan::bench(args = Change::ALL)]
fn frame(bencher: Bencher, change: Change) {
    let accent = Style::PLAIN.fg(Color::Index(6));
    let line = |[before, word, after]: &[String; 3]| {
        Line::styled(before, Style::PLAIN).with(word, accent).with(after, Style::PLAIN)
    };
    let lines: Vec<_> = rows().iter().map(line).collect();
    let (mut screen, mut frames) = (Screen::new(Mode::Fullscreen, SIZE, Capabilities::default()), 0..);
    bencher.bench_local(|| {
        let (top, streamed, typed) = change.state(frames.next().unwrap_or(0));
        let mut canvas = screen.frame(SIZE.rows, 1);
        for (y, line) in lines[top..top + SIZE.rows - 2].iter().enumerate() {
            canvas.line(0, y, line);
        }
        canvas.text(0, SIZE.rows - 2, &TAIL[..streamed], Style::PLAIN);
        canvas.text(0, SIZE.rows - 1, &TAIL[..typed], Style::PLAIN);
        canvas.set_caret(typed, SIZE.rows - 1);
        screen.present(Budget::UNLIMITED);
        screen.output().drain(..).count()
    });
}
