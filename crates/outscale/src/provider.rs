//! The half of the provider that does I/O.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use kubewright_cloud::{Environment, KeyFiles, Purpose, Reach};
use kubewright_engine::{ChangeContext, Output, Provider};
use kubewright_hooks::Directory;
use kubewright_node::{Failure, NodeName};
use kubewright_plan::Record;
use kubewright_spec::Spec;
use kubewright_ssh::Ssh;
use tokio::io::AsyncRead;

use crate::api::Api;
use crate::creations::Adoptions;
use crate::listing::settings;
use crate::lookups::Lookups;
use crate::{Change, Listing, Observation};

/// For Outscale to finish a create whose reply has not come. Its listings then show the outcome.
const DOUBT: Duration = Duration::from_secs(2);
/// For a resource that Outscale has named to show in its listings.
const LAG: Duration = Duration::from_secs(15);

pub struct Outscale {
    pub(crate) api: Api,
    pub(crate) reach: Reach,
    spec: Spec,
    purpose: Purpose,
    adopt: Vec<String>,
    first_look: OnceCell<(Rc<Lookups>, Adoptions)>,
    /// The tokens of the creates that have been given their time.
    awaited: RefCell<BTreeSet<String>>,
    seen: RefCell<Option<Observation>>,
}

impl Outscale {
    /// It reads the key, and calls nothing yet. `adopt` is what `--adopt` says.
    pub fn new(
        spec: &Spec,
        (purpose, adopt): (Purpose, &[String]),
        around: &Environment,
        ssh: Ssh,
        keys: KeyFiles,
    ) -> Result<Self, Failure> {
        let api = Api::new(&settings(spec).region, around)?;
        let (reach, spec, adopt) = (Reach::new(spec, ssh, keys), spec.clone(), adopt.to_vec());
        Ok(Self {
            api,
            reach,
            spec,
            purpose,
            adopt,
            first_look: OnceCell::new(),
            awaited: RefCell::default(),
            seen: RefCell::default(),
        })
    }

    /// The last listing. Every change follows from one.
    pub(crate) fn seen(&self) -> Observation {
        self.seen.borrow().clone().expect("a listing comes first")
    }
}

impl Provider for Outscale {
    type Infrastructure = Observation;

    async fn observe(&self, record: Option<&Record>) -> Result<Observation, Failure> {
        let open = || record.into_iter().flat_map(|record| record.creations.values());
        let unanswered = open().filter(|own| own.id.is_none());
        if unanswered.filter(|own| self.awaited.borrow_mut().insert(own.token.clone())).count() > 0
        {
            tokio::time::sleep(DOUBT).await;
        }
        if self.first_look.get().is_none() {
            let lookups =
                Box::pin(Lookups::take(&self.api, &self.spec, record, self.purpose)).await?;
            let adoptions = Adoptions {
                ids: self.adopt.clone(),
                tokens: open().map(|own| own.token.clone()).collect(),
            };
            self.first_look.get_or_init(|| (Rc::new(lookups), adoptions));
        }
        let (lookups, adoptions) = self.first_look.get().expect("it has just been taken");
        let take = async || {
            let mut listing = Listing::empty(&self.spec, record, self.purpose, Rc::clone(lookups));
            Box::pin(listing.fill(&self.api, adoptions)).await.map(|()| listing)
        };
        let mut listing = take().await?;
        if listing.loose.misses_one {
            tokio::time::sleep(LAG).await;
            listing = take().await?;
        }
        listing.is_first = self.seen.borrow().is_none();
        if listing.is_first {
            let strays = listing.strays(adoptions);
            listing.loose.doubts.extend(strays);
        }
        self.reach.learn(record, listing.stations());
        Ok(self.seen.borrow_mut().insert(Observation(Rc::new(listing))).clone())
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
