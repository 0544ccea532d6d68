//! What the interface shows of the configuration: the header's list, project trust, `/reload` and the reports.

mod summary;
mod switches;
mod trust;

pub use summary::summary;
pub use switches::Switches;
pub use trust::trust_dialog;
