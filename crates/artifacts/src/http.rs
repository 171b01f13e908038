//! How long to wait for a server, and how often to try.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};

use crate::Error;

pub(crate) const USER_AGENT: &str = concat!("kubewright/", env!("CARGO_PKG_VERSION"));
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
pub(crate) const STALL_TIMEOUT: Duration = Duration::from_mins(1);
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(5);

pub(crate) async fn get(url: &str) -> Result<reqwest::Response, Error> {
    let client = reqwest::Client::builder()
        .user_agent(USER_AGENT)
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(STALL_TIMEOUT)
        .build()
        .map_err(Error::download(url))?;
    let response = client.get(url).send().await;
    response.and_then(reqwest::Response::error_for_status).map_err(Error::download(url))
}

pub(crate) async fn with_retries<T, F: Future<Output = Result<T, Error>>>(
    attempt: impl FnMut() -> F,
) -> Result<T, Error> {
    attempt.retry(RETRIES).when(Error::is_transient).await
}
