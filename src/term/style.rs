//! Colours and text attributes, as callers state them. What the terminal cannot show is approximated on output.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rgb(pub u8, pub u8, pub u8);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Color {
    /// The terminal's own foreground or background.
    #[default]
    Default,
    /// An entry of the 256-colour palette; the first 16 are the user's ANSI colours.
    Index(u8),
    Rgb(Rgb),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Attrs: u8 {
        const BOLD = 1;
        const DIM = 1 << 1;
        const ITALIC = 1 << 2;
        const UNDERLINE = 1 << 3;
        const REVERSE = 1 << 4;
        const STRIKE = 1 << 5;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Style {
    pub fg: Color,
    pub bg: Color,
    pub attrs: Attrs,
}

impl Style {
    pub const PLAIN: Style = Style { fg: Color::Default, bg: Color::Default, attrs: Attrs::empty() };

    pub const fn fg(self, fg: Color) -> Style {
        Style { fg, ..self }
    }

    pub const fn bg(self, bg: Color) -> Style {
        Style { bg, ..self }
    }

    pub const fn with(self, attrs: Attrs) -> Style {
        Style { attrs: self.attrs.union(attrs), ..self }
    }

    pub const fn bold(self) -> Style {
        self.with(Attrs::BOLD)
    }
}
