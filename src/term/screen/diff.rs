//! Turns one row on the terminal into another, as far as the budget goes.
//!
//! `shown` is changed cell by cell as bytes are written, so that a row cut short is simply taken up in a later frame.

use super::encode::csi;
use super::painter::Painter;
use super::picture::Pictures;
use crate::term::Point;
use crate::term::grid::{Cell, Pool, Row};

/// Unchanged cells up to this many are cheaper to write again than to step over.
const CHEAP_GAP: usize = 3;
/// Spaces from this many on are cheaper to erase, and then step over, than to write.
const LONG_BLANK: usize = 10;
/// A row that has begun may go this far over the budget, since half old and half new it could be misread.
const ROW_GRACE: usize = 64;

pub struct RowDiff<'a> {
    pub painter: &'a mut Painter,
    pub pool: &'a Pool,
    pub pictures: &'a mut Pictures,
    /// The length of the output at which to stop.
    pub limit: usize,
    /// Whether coloured blanks may be made by erasing, rather than with spaces.
    pub erases_in_color: bool,
}

impl RowDiff<'_> {
    /// Returns whether the row is finished.
    pub fn paint(&mut self, y: usize, shown: &mut Row, wanted: &Row) -> bool {
        if shown == wanted {
            return true;
        }
        if self.painter.out.len() >= self.limit {
            return false;
        }
        if shown.picture != wanted.picture && (shown.picture.is_some() || shown.used() > 0) {
            self.erase_from(Point { x: 0, y }, Cell::BLANK, shown);
            shown.picture = None;
        }
        let (tail, blank) = self.erasable_tail(wanted);
        if !self.paint_cells(y, tail, shown, wanted) {
            return false;
        }
        let end = if blank == Cell::BLANK { shown.cells.len() } else { self.painter.cols };
        if let Some(stale) = (tail..end).find(|&x| shown.get(x) != blank) {
            let x = self.painter.column_on(y).filter(|x| (tail..=stale).contains(x)).unwrap_or(tail);
            self.erase_from(Point { x, y }, blank, shown);
        }
        if let Some(strip) = wanted.picture.as_ref().filter(|_| shown.picture.is_none()) {
            self.pictures.paint(self.painter, y, strip);
            shown.picture = Some(strip.clone());
        }
        shown.cells.resize(wanted.cells.len(), Cell::BLANK);
        true
    }

    fn can_erase_to(&self, cell: Cell) -> bool {
        cell == Cell::BLANK || (self.erases_in_color && cell == cell.erased())
    }

    /// Where the run of blanks that ends the row begins, and that blank.
    fn erasable_tail(&self, row: &Row) -> (usize, Cell) {
        let blank = Some(row.get(self.painter.cols - 1)).filter(|cell| self.can_erase_to(*cell)).unwrap_or(Cell::BLANK);
        (row.cells.iter().rposition(|cell| *cell != blank).map_or(0, |last| last + 1), blank)
    }

    fn paint_cells(&mut self, y: usize, end: usize, shown: &mut Row, wanted: &Row) -> bool {
        let mut x = 0;
        let mut is_erased = false;
        while let Some(changed) = (x..end).find(|&x| shown.get(x) != wanted.cells[x]) {
            if self.painter.out.len() >= self.limit + ROW_GRACE {
                return false;
            }
            x = changed - usize::from(wanted.cells[changed].width == 0);
            let cell = wanted.cells[x];
            // A glyph of doubtful width may cover other cells than we think, so the rest of the row starts afresh.
            if !is_erased && (x..end).any(|x| self.is_doubtful_change(shown.get(x), wanted.cells[x])) {
                self.erase_from(Point { x, y }, Cell::BLANK, shown);
            }
            is_erased = true;
            if shown.get(x) == cell && cell.width == 1 {
                continue;
            }
            self.reach(Point { x, y }, wanted);
            let blanks = if self.can_erase_to(cell) {
                wanted.cells[x..end].iter().take_while(|next| **next == cell).count()
            } else {
                0
            };
            let length =
                if blanks >= LONG_BLANK && !self.painter.capabilities.basic && shown.get(x + LONG_BLANK / 2) != cell {
                    self.painter.erase(blanks, b'X', cell);
                    blanks
                } else {
                    self.painter.put(cell, self.pool);
                    cell.width.into()
                };
            shown.cells.resize(shown.cells.len().max(x + length), Cell::BLANK);
            shown.cells[x..x + length].copy_from_slice(&wanted.cells[x..x + length]);
            x += length;
        }
        true
    }

    fn is_doubtful_change(&self, old: Cell, new: Cell) -> bool {
        old != new && (self.painter.doubts(old) || self.painter.doubts(new))
    }

    /// Brings the cursor to a cell, over the cells before it if that is shorter.
    fn reach(&mut self, to: Point, row: &Row) {
        let from = self.painter.column_on(to.y).filter(|&x| x < to.x && to.x - x <= CHEAP_GAP);
        let is_cheap = |cell: &Cell| cell.glyph.char().is_ok_and(|c| c.is_ascii()) && self.painter.is_ready_for(*cell);
        match from.map(|x| &row.cells[x..to.x]).filter(|gap| gap.iter().all(is_cheap)) {
            Some(gap) => gap.iter().for_each(|cell| self.painter.put(*cell, self.pool)),
            None => self.painter.move_to(to),
        }
    }

    fn erase_from(&mut self, at: Point, blank: Cell, shown: &mut Row) {
        self.painter.move_to(at);
        self.painter.erase(0, b'K', blank);
        shown.cells.resize(at.x, Cell::BLANK);
        if blank != Cell::BLANK {
            shown.cells.resize(self.painter.cols, blank);
        }
    }
}

/// Inserts (`L`) or deletes (`M`) rows at row `y`.
pub fn edit_rows(painter: &mut Painter, y: usize, count: usize, last: u8) {
    // From column 0, because only some terminals return there.
    painter.move_to(Point { x: 0, y });
    painter.take_background(Cell::BLANK);
    csi(&mut painter.out, count, last);
    painter.rows_drawn += 2;
}
