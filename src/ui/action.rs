//! What dialogs, commands and keys ask of the application. They answer with this data, and one `match` acts on it.

use super::dialog::Dialog;

pub enum Action {
    /// Applied in order.
    Many(Vec<Action>),
    OpenDialog(Box<dyn Dialog>),
    CloseDialog,
    /// Runs a slash command, given without its slash.
    Command(String),
    Info(String),
    Warning(String),
    Error(String),
    /// Puts text on the user's clipboard.
    Copy(String),
    Quit,
}
