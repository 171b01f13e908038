//! The place of a cluster's state, and its lock.

use jiff::Timestamp;
use kubewright_plan::Record;
use kubewright_spec::SecretRef;
use kubewright_store::{Backend as _, Bucket, BucketSettings, Folder, Guard, Holder, Place, Store};

use crate::error::{Error, Result};
use crate::project::Project;
use crate::{home, providers, show};

impl Project {
    pub(crate) fn place(&self) -> Result<Place> {
        let (state, name) = (&self.spec().state, self.spec().name.as_str());
        let Some(url) = state.url.clone() else {
            return Ok(Place::Folder(Folder::of(self.folder(), name)));
        };
        let secret = |secret: &SecretRef| {
            self.secret(secret).map_err(|error| {
                Error::new(format!("cannot get the key for {url}: {error}"))
                    .hint("`state.credentials` says where it is")
            })
        };
        let credentials = match &state.credentials {
            Some(key) => Some((secret(&key.access_key)?, secret(&key.secret_key)?.into())),
            None => None,
        };
        let (endpoint, region) = (state.endpoint.clone(), state.region.clone());
        Ok(Place::Bucket(Bucket::new(
            BucketSettings { url, endpoint, region, credentials, sdk: providers::SDK },
            name,
        )?))
    }

    /// To write, open the place that has been locked.
    pub(crate) async fn open(&self, place: Place) -> Result<Store<Place>> {
        let key = home::key_source()?;
        Ok(Store::open(place, self.spec().name.as_str(), || key.load()).await?)
    }

    pub(crate) async fn store(&self) -> Result<Store<Place>> {
        self.open(self.place()?).await
    }

    /// For a command that only looks, and needs a cluster.
    pub(crate) async fn record(&self) -> Result<Record> {
        let store = self.store().await?;
        store.record().cloned().ok_or_else(|| self.no_state(&store))
    }

    pub(crate) fn no_state(&self, store: &Store<Place>) -> Error {
        let (name, place) = (&self.spec().name, store.backend().place());
        Error::new(format!("there is no state for the cluster {name} in {place}"))
            .hint("`kubewright apply` creates the cluster; if it exists, put its state back or run `kubewright state recover`")
    }

    /// The ways in which one lost laptop would take the cluster's keys with it.
    pub(crate) fn risks(&self, store: Option<&Store<Place>>) -> Vec<String> {
        let state = &self.spec().state;
        let has_company = store.is_some_and(|store| store.recipients().len() > 1);
        let risks = [
            (
                state.url.is_none(),
                "the state is only in `.kubewright/`; keep a copy, or set `state.url`",
            ),
            (
                state.recipients.is_empty() && !has_company,
                "only one age key opens the state; add another to `state.recipients`",
            ),
        ];
        let matters = !providers::is_local(self.spec());
        risks
            .into_iter()
            .filter(|(holds, _)| matters && *holds)
            .map(|(_, risk)| risk.to_owned())
            .collect()
    }
}

pub(crate) async fn lock(place: &Place, command: &str) -> Result<Guard> {
    let unknown = |_| "unknown".to_owned();
    let holder = Holder {
        command: command.to_owned(),
        user: whoami::username().unwrap_or_else(unknown),
        host: whoami::hostname().unwrap_or_else(unknown),
        pid: std::process::id(),
        since: Timestamp::now(),
    };
    Ok(place.lock(&holder, &|text| show::note(text)).await?)
}
