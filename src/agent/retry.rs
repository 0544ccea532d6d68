//! When a failed request is sent again, and the wait before it.

use std::time::{Duration, Instant};

use smol::Timer;

use super::provider::{Failure, Request};
use super::{Activity, Agent, Cancel, Event, Retry, SummaryKind};
use crate::session::AssistantMessage;

/// No setting makes a wait longer than this, which keeps its end within what a clock can tell.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

impl Agent {
    /// The wait before retry number `attempt`, if there is to be one.
    pub(super) fn retry_delay(&self, failure: &Failure, attempt: u64) -> Option<Duration> {
        let settings = self.config.settings();
        let Failure::Retryable { after } = failure else { return None };
        let doubled = settings.retry_base_delay_ms.saturating_mul(1 << (attempt - 1).min(62));
        let own = Duration::from_millis(doubled.min(settings.retry_max_agent_delay_ms));
        let delay = own.max(after.unwrap_or_default()).min(LONGEST_WAIT);
        (settings.retry_enabled && attempt <= settings.retry_max_retries).then_some(delay)
    }

    pub(super) fn retry(&self, attempt: u64, delay: Duration, error: String) -> Retry {
        Retry { attempt, of: self.config.settings().retry_max_retries, delay, error }
    }

    /// Returns whether the wait ran its course.
    pub(super) async fn wait_to_retry(&self, attempt: u64, delay: Duration, stop: &Cancel) -> bool {
        let (at, of) = (Instant::now() + delay, self.config.settings().retry_max_retries);
        self.during(Activity::Retrying { attempt, of, at }, stop.unless_cancelled(Timer::at(at))).await.is_some()
    }

    /// Gets a whole reply for a summary, with retries. `None` if it was stopped.
    pub(super) async fn summarise(
        &self,
        request: &dyn Fn() -> Request,
        kind: SummaryKind,
        stop: &Cancel,
    ) -> Option<AssistantMessage> {
        let mut retries = 0;
        let reply = loop {
            let sent = async { self.client.send(request()).complete().await };
            let Some((reply, failure)) = stop.unless_cancelled(sent).await else { break None };
            let Some(delay) = failure.and_then(|failure| self.retry_delay(&failure, retries + 1)) else {
                break Some(reply);
            };
            retries += 1;
            self.emit(Event::SummaryRetryStart(self.retry(retries, delay, reply.error_message.unwrap_or_default())));
            if !self.wait_to_retry(retries, delay, stop).await {
                break None;
            }
            self.emit(Event::SummaryRetryAttempt(kind));
        };
        if retries > 0 {
            self.emit(Event::SummaryRetryEnd);
        }
        reply
    }
}
