//! What we ask of a Rancher server.

use std::fmt;
use std::time::Duration;

use kubewright_engine::{Pending, Rancher};
use kubewright_node::rancher::Listing;
use kubewright_node::{ClusterId, Failure, FailureKind, Secret};
use serde_json::Value;

use crate::api::Api;
use crate::entry::{self, Entry, Stage};
use crate::manifest;
use crate::wait::Wait;

const CLUSTERS: &str = "/v3/clusters";
const TO_APPEAR: Duration = Duration::from_mins(1);
const TO_LEAVE: Duration = Duration::from_mins(5);

pub struct Server {
    api: Api,
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Server").field(&self.url()).finish()
    }
}

impl Server {
    /// It calls nothing yet. `authorities` are PEM files, trusted beside the system's.
    pub fn new(url: &str, token: Secret, authorities: &[Vec<u8>]) -> Result<Self, Failure> {
        Ok(Self { api: Api::new(url, token, authorities)? })
    }

    /// The same for every way to write one server's address: `https://rancher.example.com`.
    pub fn url(&self) -> &str {
        self.api.origin()
    }
}

impl Rancher for Server {
    fn find<'a>(&'a self, id: &'a ClusterId, name: &'a str) -> Pending<'a, Listing> {
        Box::pin(async move { Ok(entry::listing(&self.clusters().await?, id, name)) })
    }

    /// Makes the cluster's entry unless it has one, and gives the YAML of Rancher's agent.
    fn register<'a>(&'a self, id: &'a ClusterId, name: &'a str) -> Pending<'a, Secret> {
        Box::pin(async move {
            let clusters = self.clusters().await?;
            let entry = match staying(&clusters, id) {
                Some(entry) => entry,
                None if entry::is_taken(&clusters, name) => return Err(self.taken(name)),
                None => self.create(id, name).await?,
            };
            manifest::fetch(&self.api, &entry.id).await
        })
    }

    fn await_active<'a>(&'a self, id: &'a ClusterId, patience: Duration) -> Pending<'a, ()> {
        Box::pin(async move {
            let mut wait = Wait::at_most(patience);
            loop {
                let failure = match self.clusters().await.map(|clusters| staying(&clusters, id)) {
                    Ok(Some(Entry { stage: Stage::Active, .. })) => return Ok(()),
                    Ok(Some(entry)) => Failure::permanent(self.stuck(&entry, &wait)).with_hint(
                        "see `kubectl -n cattle-system logs deployment/cattle-cluster-agent`; the \
                     agent must reach Rancher's `server-url`, and trust its certificate",
                    ),
                    Ok(None) => {
                        let told = format!("the cluster has been removed from {}", self.url());
                        return Err(Failure::permanent(told)
                            .with_hint("run `kubewright apply` to register it again"));
                    }
                    Err(failure) if failure.kind == FailureKind::Transient => failure,
                    Err(failure) => return Err(failure),
                };
                if !wait.goes_on().await {
                    return Err(failure);
                }
            }
        })
    }

    /// Deletes the entries that carry the id, and waits until they are gone.
    fn remove<'a>(&'a self, id: &'a ClusterId) -> Pending<'a, ()> {
        Box::pin(async move {
            let mut wait = Wait::at_most(TO_LEAVE);
            loop {
                let ours = entry::ours(&self.clusters().await?, id);
                let Some(first) = ours.first() else { return Ok(()) };
                for entry in ours.iter().filter(|entry| entry.stage != Stage::Leaving) {
                    self.delete(id, entry).await?;
                }
                if !wait.goes_on().await {
                    return Err(Failure::permanent(self.stuck(first, &wait))
                        .with_hint("see Rancher's log, and run `kubewright destroy` again"));
                }
            }
        })
    }
}

impl Server {
    async fn clusters(&self) -> Result<Vec<Value>, Failure> {
        Ok(self.api.list("listing Rancher's clusters", CLUSTERS, None).await?)
    }

    async fn create(&self, id: &ClusterId, name: &str) -> Result<Entry, Failure> {
        let wanted = entry::wanted(id, name);
        match self.api.create("creating the cluster in Rancher", CLUSTERS, &wanted, true).await {
            Ok(()) => {}
            // The namesake may be our own, from an earlier call whose reply was lost.
            Err(fault) if fault.code == "NotUnique" => {
                return staying(&self.clusters().await?, id).ok_or_else(|| self.taken(name));
            }
            Err(fault) => return Err(fault.failure),
        }
        // Its creator sees a cluster only once Rancher has made them its owner.
        let mut wait = Wait::at_most(TO_APPEAR);
        loop {
            let clusters = self.clusters().await.map_err(kubewright_cloud::unfinished)?;
            if let Some(entry) = staying(&clusters, id) {
                return Ok(entry);
            }
            if !wait.goes_on().await {
                let told = format!("{} has made the cluster, but does not list it", self.url());
                return Err(Failure::permanent(told)
                    .with_hint(format!("make the token's user an owner of `{name}` in Rancher")));
            }
        }
    }

    async fn delete(&self, id: &ClusterId, entry: &Entry) -> Result<(), Failure> {
        let path = format!("{CLUSTERS}/{}", entry.id);
        let Err(fault) = self.api.delete("deleting the cluster in Rancher", &path).await else {
            return Ok(());
        };
        // Its owner's rights go with a cluster, so one that is gone may also be forbidden.
        if fault.is_any_of(&[403, 404, 409]) {
            let left = entry::ours(&self.clusters().await?, id);
            if left.iter().all(|other| other.id != entry.id || other.stage == Stage::Leaving) {
                return Ok(());
            }
        }
        Err(fault.failure)
    }

    fn taken(&self, name: &str) -> Failure {
        Failure::permanent(format!("{} has another cluster named `{name}`", self.url()))
            .with_hint("rename or delete that cluster in Rancher")
    }

    fn stuck(&self, entry: &Entry, wait: &Wait) -> String {
        let (url, state, seconds) = (self.url(), &entry.state, wait.seconds());
        let told = format!("the cluster is still `{state}` in {url} after {seconds} s");
        match self.api.quote(&entry.message).as_str() {
            "" => told,
            message => format!("{told}: {message}"),
        }
    }
}

fn staying(clusters: &[Value], id: &ClusterId) -> Option<Entry> {
    entry::ours(clusters, id).into_iter().find(|entry| entry.stage != Stage::Leaving)
}
