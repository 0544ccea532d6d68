//! A flag that is raised once, and that tasks and threads can test or wait for.

use smol::channel::{Receiver, Sender, bounded};
use smol::future;

/// Clones share the flag. It is a channel that carries nothing but its closing.
#[derive(Clone, Debug)]
pub struct Cancel(Sender<()>, Receiver<()>);

impl Default for Cancel {
    fn default() -> Self {
        let (sender, receiver) = bounded(1);
        Self(sender, receiver)
    }
}

impl Cancel {
    pub fn cancel(&self) {
        self.0.close();
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.is_closed()
    }

    pub async fn wait(&self) {
        let _ = self.1.recv().await;
    }

    /// Runs `work`, unless it is cancelled first or meanwhile.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let cancelled = async {
            self.wait().await;
            None
        };
        future::or(cancelled, async { Some(work.await) }).await
    }
}
