//! The half of the provider that does I/O.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use kubewright_engine::{ChangeContext, Output, Provider};
use kubewright_hooks::Directory;
use kubewright_node::{ClusterId, Failure, NodeName};
use kubewright_plan::Record;
use kubewright_spec::Spec;
use kubewright_ssh::{Route, Ssh};
use tokio::io::AsyncRead;

use crate::{Change, Confirm, KeyFiles, Listing, Waivers};

pub struct Hosts {
    pub(crate) ssh: Ssh,
    pub(crate) spec: Spec,
    pub(crate) keys: KeyFiles,
    pub(crate) waivers: Waivers,
    pub(crate) confirm: Confirm,
    /// To the hosts that were observed. Programs run on no other.
    pub(crate) routes: RefCell<BTreeMap<NodeName, Route>>,
    /// Those of them that did not answer, each with the cluster whose claim it has yet to show.
    pub(crate) unseen: RefCell<BTreeMap<NodeName, ClusterId>>,
    /// The endpoints whose host key this command has decided on.
    pub(crate) settled: RefCell<BTreeSet<String>>,
    /// When one of these stops answering, the listing is tried again rather than planned with.
    pub(crate) reached: RefCell<BTreeSet<NodeName>>,
}

impl Hosts {
    /// It connects to nothing yet.
    pub fn new(spec: &Spec, ssh: Ssh, keys: KeyFiles, waivers: Waivers, confirm: Confirm) -> Self {
        let (routes, unseen, settled, reached) = Default::default();
        Self { ssh, spec: spec.clone(), keys, waivers, confirm, routes, unseen, settled, reached }
    }
}

impl Provider for Hosts {
    type Infrastructure = Listing;

    async fn observe(&self, record: Option<&Record>) -> Result<Listing, Failure> {
        self.list(record).await
    }

    async fn change(&self, change: &Change, context: ChangeContext<'_>) -> Result<(), Failure> {
        self.make(change, context).await
    }

    async fn exec(
        &self,
        node: &NodeName,
        command: &[&str],
        input: impl AsyncRead + Unpin,
    ) -> Result<Output, Failure> {
        let route = self.routes.borrow().get(node).cloned();
        let route =
            route.ok_or_else(|| Failure::permanent(format!("there is no way to {node}")))?;
        Box::pin(self.check_claim(node, &route)).await?;
        Ok(self.ssh.run(&route, command, input).await?)
    }

    fn directory(&self, record: &Record) -> Result<Directory, Failure> {
        self.list_routes(record)
    }
}
