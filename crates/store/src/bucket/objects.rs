//! Reads and conditional writes of one cluster's objects.

use std::time::Duration;

use http::header::IF_MATCH;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{
    BackoffConfig, ClientOptions, HeaderMap, HeaderValue, ObjectStore as _, ObjectStoreExt as _,
    PutMode, RetryConfig, UpdateVersion,
};

use super::aws::Target;
use super::explain;
use crate::Error;

/// Stands for an object that could not be deleted safely. An empty object would be too easy to
/// make by accident.
const REMOVED: &[u8] = b"{\"removed\": true}\n";

/// A request that hangs must leave time for another renewal of the lease.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(200),
        max_backoff: Duration::from_secs(1),
        base: 3.0,
    },
    max_retries: 4,
    retry_timeout: Duration::from_secs(8),
};

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Object {
    bytes: Vec<u8>,
    etag: Option<String>,
}

impl Object {
    /// Nothing, if it only marks a removal.
    pub(super) fn content(&self) -> Option<&[u8]> {
        (self.bytes != REMOVED).then_some(&self.bytes)
    }
}

pub(super) enum Swap {
    Done(Object),
    /// With what is there instead.
    Refused(Option<Object>),
}

/// How to remove an object. A plain delete is never safe: it may arrive late, and hit what the
/// next holder of the lock has written.
#[derive(Debug, Clone, Copy)]
pub(super) enum Removal {
    ConditionalDelete,
    Marker,
}

#[derive(Debug)]
pub(super) struct Objects {
    client: AmazonS3,
    builder: AmazonS3Builder,
    folder: Path,
    place: String,
}

fn options() -> ClientOptions {
    ClientOptions::new().with_allow_http(true).with_timeout(REQUEST_TIMEOUT)
}

impl Objects {
    pub(super) fn new(target: Target, cluster: &str) -> Result<Self, Error> {
        let Target { builder, bucket, prefix, service } = target;
        let folder = prefix.join(cluster);
        let place = format!("s3://{bucket}/{folder} ({service})");
        let builder =
            builder.with_client_options(options()).with_retry(RETRY).with_disable_bulk_delete(true);
        let client =
            builder.clone().build().map_err(|error| explain::request("use", &place, &error))?;
        let builder = builder.with_credentials(client.credentials().clone());
        Ok(Self { client, builder, folder, place })
    }

    pub(super) fn place(&self) -> &str {
        &self.place
    }

    fn path(&self, name: &str) -> Path {
        self.folder.clone().join(name)
    }

    pub(super) async fn get(&self, name: &str) -> Result<Option<Object>, Error> {
        // They are cached. Asking apart tells their source's failure from the bucket's.
        let credentials = self.client.credentials().get_credential().await;
        credentials.map_err(|error| explain::credentials(&self.place, &error))?;
        let read = async {
            let found = self.client.get(&self.path(name)).await?;
            let etag = found.meta.e_tag.clone();
            Ok(Object { bytes: found.bytes().await?.to_vec(), etag })
        };
        match read.await {
            Ok(object) => Ok(Some(object)),
            Err(error) if explain::is_no_such_key(&error) => Ok(None),
            Err(error) => Err(explain::request("read", &self.place, &error)),
        }
    }

    /// Writes `to` only if the object is still `from`.
    pub(super) async fn swap(
        &self,
        name: &str,
        from: Option<&Object>,
        to: &[u8],
    ) -> Result<Swap, Error> {
        let mode = from.map_or(PutMode::Create, |from| {
            PutMode::Update(UpdateVersion { e_tag: from.etag.clone(), version: None })
        });
        let put = self.client.put_opts(&self.path(name), to.to_vec().into(), mode.into()).await;
        let error = match put {
            Ok(put) => return Ok(Swap::Done(Object { bytes: to.to_vec(), etag: put.e_tag })),
            Err(error) => error,
        };
        // The answer to a write may be lost, and its retry is then refused because of itself.
        match self.get(name).await {
            Ok(Some(found)) if found.bytes == to => Ok(Swap::Done(found)),
            found if is_refusal(&error) => found.map(Swap::Refused),
            _ => Err(explain::request("write to", &self.place, &error)),
        }
    }

    /// Removes the object only if it is still `from`, and says whether it is gone.
    pub(super) async fn remove(
        &self,
        name: &str,
        from: &Object,
        removal: Removal,
    ) -> Result<bool, Error> {
        if let Removal::Marker = removal {
            return Ok(matches!(self.swap(name, Some(from), REMOVED).await?, Swap::Done(_)));
        }
        let Err(error) = self.delete_if(name, from).await else { return Ok(true) };
        match self.get(name).await {
            Ok(None) => Ok(true),
            found if is_refusal(&error) => found.map(|_| false),
            _ => Err(explain::request("delete from", &self.place, &error)),
        }
    }

    /// Some stores ignore the condition. `object_store` has none, so a client of its own adds it.
    pub(super) async fn delete_if(&self, name: &str, from: &Object) -> object_store::Result<()> {
        let etag = HeaderValue::from_str(from.etag.as_deref().unwrap_or_default())
            .map_err(|error| object_store::Error::NotSupported { source: error.into() })?;
        let options = options().with_default_headers(HeaderMap::from_iter([(IF_MATCH, etag)]));
        self.builder.clone().with_client_options(options).build()?.delete(&self.path(name)).await
    }

    /// Only for a name that is never used again.
    pub(super) async fn delete(&self, name: &str) -> Result<(), Error> {
        let deleted = self.client.delete(&self.path(name)).await;
        deleted.map_err(|error| explain::request("delete from", &self.place, &error))
    }
}

/// Whether the condition did not hold. Amazon says 404 or 409 too, when requests race.
pub(super) fn is_refusal(error: &object_store::Error) -> bool {
    use object_store::Error::{AlreadyExists, NotFound, Precondition};
    matches!(error, Precondition { .. } | AlreadyExists { .. } | NotFound { .. })
}
