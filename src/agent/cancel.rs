//! Giving up on work: at a flag that is raised once, which tasks and threads can test or wait for, or at a time limit.

use std::time::Duration;

use smol::channel::{Receiver, Sender, bounded};
use smol::{Timer, future};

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

/// What `work` gives, unless it takes longer than `limit`.
pub async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    let too_late = async {
        Timer::after(limit).await;
        None
    };
    future::or(async { Some(work.await) }, too_late).await
}
