//! The half of the provider that does I/O.

use std::cell::RefCell;
use std::time::Duration;

use kubewright_cloud::{KeyFiles, Purpose, Reach};
use kubewright_engine::{ChangeContext, Output, Provider};
use kubewright_hooks::Directory;
use kubewright_node::{Failure, NodeName};
use kubewright_plan::Record;
use kubewright_spec::Spec;
use kubewright_ssh::Ssh;
use tokio::io::AsyncRead;

use crate::api::Api;
use crate::listing::settings;
use crate::{Change, Listing, Observation, Surroundings};

/// For a service to finish a call of a run that was killed. Its listings then show the outcome.
const DOUBT: Duration = Duration::from_secs(3);

pub struct Openstack {
    pub(crate) api: Api,
    pub(crate) reach: Reach,
    spec: Spec,
    purpose: Purpose,
    seen: RefCell<Option<Observation>>,
}

impl Openstack {
    /// It reads the credentials, and calls nothing yet.
    pub fn new(
        spec: &Spec,
        purpose: Purpose,
        surroundings: &Surroundings,
        ssh: Ssh,
        keys: KeyFiles,
    ) -> Result<Self, Failure> {
        let api = Api::new(settings(spec).cloud.as_deref(), surroundings)?;
        let (reach, spec) = (Reach::new(spec, ssh, keys), spec.clone());
        Ok(Self { api, reach, spec, purpose, seen: RefCell::default() })
    }

    /// The last listing. Every change follows from one.
    pub(crate) fn seen(&self) -> Observation {
        self.seen.borrow().clone().expect("a listing comes first")
    }
}

impl Provider for Openstack {
    type Infrastructure = Observation;

    async fn observe(&self, record: Option<&Record>) -> Result<Observation, Failure> {
        if self.seen.borrow().is_none() && record.is_some_and(|record| !record.journal.is_empty()) {
            tokio::time::sleep(DOUBT).await;
        }
        let listing = Box::pin(Listing::take(&self.api, &self.spec, record, self.purpose)).await?;
        self.reach.learn(record, listing.stations());
        Ok(self.seen.borrow_mut().insert(Observation::of(listing)).clone())
    }

    async fn change(&self, change: &Change, context: ChangeContext<'_>) -> Result<(), Failure> {
        Box::pin(self.make(change, context)).await
    }

    async fn exec(
        &self,
        node: &NodeName,
        command: &[&str],
        input: impl AsyncRead + Unpin,
    ) -> Result<Output, Failure> {
        self.reach.exec(node, command, input).await
    }

    fn take_leave(&self, record: &Record) -> Vec<String> {
        self.reach.forget_key(record);
        self.seen().leftovers()
    }

    fn address(&self, _: &Record, node: &NodeName) -> Option<String> {
        self.reach.address(node)
    }

    fn directory(&self, record: &Record) -> Result<Directory, Failure> {
        self.reach.directory(record)
    }
}
