//! The terminal.
#![allow(dead_code)]

mod canvas;
mod grid;
mod input;
mod line;
mod palette;
mod style;
pub mod text;

pub use canvas::{Canvas, Point};
pub use input::{Input, Key, KeyCode, Mods, Mouse, MouseAction};
pub use line::{Join, Line, Span, Strip};
pub use palette::{ColorDepth, Palette};
pub use style::{Attrs, Color, Rgb, Style};

/// Draws off screen and returns the rows as plain text, with the caret: a widget's view for its tests.
pub fn sketch(cols: usize, rows: usize, draw: impl FnOnce(&mut Canvas)) -> (Vec<String>, Option<Point>) {
    let (mut rows, mut pool, mut caret) = (vec![grid::Row::default(); rows], grid::Pool::default(), None);
    draw(&mut Canvas::new(&mut rows, cols, &mut pool, &mut caret));
    let text_of = |row: &grid::Row| {
        let mut text = String::new();
        for cell in row.cells.iter().filter(|cell| cell.width > 0) {
            match cell.glyph.char() {
                Ok(c) => text.push(c),
                Err(index) => text.push_str(pool.get(index)),
            }
        }
        text.trim_end().to_owned()
    };
    (rows.iter().map(text_of).collect(), caret)
}
