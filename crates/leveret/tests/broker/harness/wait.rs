//! Waiting for a condition. The one deadline only turns a hang into a failure.

use std::panic::Location;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(90);
const POLL_PERIOD: Duration = Duration::from_millis(20);

#[track_caller]
pub(crate) fn in_time<T>(work: impl Future<Output = T>) -> impl Future<Output = T> {
    let caller = Location::caller();
    async move { tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(|_| panic!("stuck at {caller}")) }
}

#[track_caller]
pub(crate) fn eventually(mut holds: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    in_time(async move {
        while !holds().await {
            tokio::time::sleep(POLL_PERIOD).await;
        }
    })
}
