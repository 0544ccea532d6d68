//! A Markdown pager on `term` and `render` alone: `cargo run --example pager README.md`.

use std::io;
use std::os::fd::AsFd;
use std::time::Instant;

use anyhow::{Context, Result};
use pith::render::{Role, Theme, markdown};
use pith::term::{Environment, Event, Input, KeyCode, Mode, Preferences, Terminal};

fn main() -> Result<()> {
    let text = std::fs::read_to_string(std::env::args().nth(1).context("name a Markdown file")?)?;
    let mut terminal =
        Terminal::open(io::stdin().as_fd(), Environment::of_process(), Preferences::default(), Mode::Fullscreen)?;
    let (mut theme, mut lines, mut top, mut events) = (Theme::default(), Vec::new(), 0usize, Vec::new());
    let mut is_drawn = false;
    loop {
        terminal.wait(None, terminal.ready_at().filter(|_| !is_drawn))?;
        terminal.take_events(&mut events);
        let size = terminal.screen().size();
        for event in events.drain(..) {
            match event {
                Event::Changed => {
                    theme = Theme::system(&terminal.capabilities().palette);
                    lines = markdown::lines(&text, size.cols, &theme);
                }
                Event::Input(Input::Key(key)) => match key.code {
                    KeyCode::Up => top = top.saturating_sub(1),
                    KeyCode::Down => top = lines.len().min(top + 1),
                    _ => return Ok(()),
                },
                _ => {}
            }
        }
        // Each frame is drawn from nothing. Only what differs from the last is sent, as fast as the link allows.
        is_drawn = terminal.budget(false, Instant::now()).is_some_and(|budget| {
            let mut canvas = terminal.screen().frame(size.rows, 1);
            for (y, line) in lines.iter().skip(top).take(size.rows - 1).enumerate() {
                canvas.line(0, y, line);
            }
            canvas.text(0, size.rows - 1, "Up and Down scroll. Any other key quits.", theme.fg(Role::Dim));
            terminal.screen().present(budget)
        });
    }
}
