//! Hearing that a file was saved, without polling.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use smol::Timer;
use smol::channel::{Receiver, Sender};

use crate::config::paths::canonical;

/// Editors save in several steps, and the file is whole only after the last.
const SETTLE: Duration = Duration::from_millis(60);

pub(super) struct Watch {
    path: RefCell<Option<PathBuf>>,
    watcher: RefCell<Option<RecommendedWatcher>>,
    /// True for a change to the file, false for a change of `path`.
    sender: Sender<bool>,
    receiver: Receiver<bool>,
    due: Cell<Option<Instant>>,
}

impl Watch {
    pub fn new() -> Watch {
        let (sender, receiver) = smol::channel::unbounded();
        Watch { path: RefCell::default(), watcher: RefCell::default(), sender, receiver, due: Cell::new(None) }
    }

    pub fn set(&self, path: Option<&Path>) {
        if self.path.replace(path.map(Path::to_owned)).as_deref() != path {
            self.sender.try_send(false).ok();
        }
    }

    pub async fn changed(&self) {
        while self.due.get().is_none() {
            if self.receiver.recv().await == Ok(true) {
                self.due.set(Some(Instant::now() + SETTLE));
            } else {
                self.watcher.replace(self.path.borrow().as_deref().and_then(|path| self.start(path).ok()));
            }
        }
        Timer::at(self.due.get().unwrap_or_else(Instant::now)).await;
        self.due.set(None);
    }

    /// Watches the folder, because a save often replaces the file. A link is watched at both ends.
    fn start(&self, path: &Path) -> notify::Result<RecommendedWatcher> {
        let (files, sender) = ([path.to_owned(), canonical(path)], self.sender.clone());
        let names = files.clone().map(|file| file.file_name().map(ToOwned::to_owned));
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            let is_ours = |path: &PathBuf| names.iter().any(|name| name.as_deref() == path.file_name());
            if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(is_ours)) && sender.is_empty()
            {
                sender.try_send(true).ok();
            }
        })?;
        for folder in files.iter().filter_map(|file| file.parent()) {
            watcher.watch(folder, RecursiveMode::NonRecursive)?;
        }
        Ok(watcher)
    }
}
