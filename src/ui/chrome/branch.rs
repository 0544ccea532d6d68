//! The git branch of the working directory, read from `HEAD` and read again when git replaces that file.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use smol::Task;

use crate::config::paths;
use crate::ui::Context;
use crate::ui::watch::Watch;

#[derive(Default)]
pub struct Branch {
    cwd: Option<Rc<Path>>,
    name: Rc<RefCell<Option<String>>>,
    /// Ends when it is dropped.
    watcher: Option<Task<()>>,
}

impl Branch {
    pub fn name(&mut self, cx: &Context) -> Option<String> {
        let cwd = cx.config.cwd();
        if self.cwd.replace(cwd.clone()).is_none_or(|known| known != cwd) {
            let git_dir = paths::repository_root(&cwd).map(paths::git_dir);
            self.name.replace(git_dir.as_deref().and_then(read_head));
            self.watcher =
                git_dir.map(|git_dir| cx.agent.executor().spawn(watch(cx.clone(), git_dir, self.name.clone())));
        }
        self.name.borrow().clone()
    }
}

async fn watch(cx: Context, git_dir: PathBuf, name: Rc<RefCell<Option<String>>>) {
    let Some(watch) = Watch::file(&git_dir.join("HEAD")) else { return };
    loop {
        let current = read_head(&git_dir);
        if name.replace(current.clone()) != current {
            cx.redraw();
        }
        watch.changed().await;
    }
}

fn read_head(git_dir: &Path) -> Option<String> {
    let head = crate::config::file::read_text(&git_dir.join("HEAD")).ok()??;
    match head.trim().strip_prefix("ref: refs/heads/") {
        // A reftable repository keeps its real HEAD in a binary file.
        Some(".invalid") => None,
        Some(branch) => Some(branch.to_owned()),
        None => Some("detached".to_owned()),
    }
}
