//! The themes.

use std::rc::Rc;

use crate::config::Config;
use crate::render::Theme;

pub struct Themes(Rc<Theme>);

impl Themes {
    pub fn new(_: Rc<Config>) -> Themes {
        Themes(Rc::default())
    }

    pub fn theme(&self) -> Rc<Theme> {
        self.0.clone()
    }
}
