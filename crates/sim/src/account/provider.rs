//! The real provider, watched for what the model of the nodes has to know.

use std::rc::Rc;

use kubewright_engine::{ChangeContext, ChangeOf, Contents, Output, Provider};
use kubewright_node::depot::Charter;
use kubewright_node::{Digest, Failure, NodeName};
use kubewright_plan::{Infrastructure as _, Record, Seat};
use tokio::io::AsyncRead;

use super::Link;
use crate::sites::Site;

pub struct Watched<S: Site> {
    pub(super) real: S::Provider,
    pub(super) link: Rc<Link<S>>,
}

impl<S: Site> Watched<S> {
    fn learn(&self, record: Option<&Record>) {
        self.link.books().servers.cluster = record.map(|record| record.id.clone());
    }

    /// Machines read this charter from now on.
    fn post(&self, seat: Seat, digest: Digest) {
        let (books, key) = (self.link.books(), (seat, digest));
        let charter = books.charters[&key].clone();
        self.link.scene.cloud.borrow_mut().fleet().charters.insert(key.0, (charter, key.1));
    }
}

impl<S: Site> Provider for Watched<S> {
    type Infrastructure = <S::Provider as Provider>::Infrastructure;

    async fn observe(&self, record: Option<&Record>) -> Result<Self::Infrastructure, Failure> {
        self.learn(record);
        let listing = self.real.observe(record).await?;
        // One whose reply was lost shows here.
        for (seat, digest) in listing.fleet().into_iter().flat_map(|fleet| fleet.charters) {
            self.post(seat, digest);
        }
        Ok(listing)
    }

    async fn change(
        &self,
        change: &ChangeOf<S::Provider>,
        context: ChangeContext<'_>,
    ) -> Result<(), Failure> {
        self.learn(Some(context.record));
        self.real.change(change, context).await
    }

    async fn exec(
        &self,
        node: &NodeName,
        command: &[&str],
        input: impl AsyncRead + Unpin,
    ) -> Result<Output, Failure> {
        if S::HAS_SSH {
            return self.real.exec(node, command, input).await;
        }
        let id = self.link.books().servers.named(node).unwrap_or_default();
        self.link.scene.own(self.link.run(&id, command, input)).await
    }

    async fn deposit(&self, agent: &Digest, contents: Contents<'_>) -> Result<(), Failure> {
        self.link.scene.cloud.borrow_mut().fleet().agent = Some(agent.clone());
        self.real.deposit(agent, contents).await
    }

    async fn publish(
        &self,
        seat: &Seat,
        charter: &Charter,
        digest: &Digest,
    ) -> Result<(), Failure> {
        self.link.scene.cloud.borrow().check_charter(seat, charter);
        self.link.books().charters.insert((seat.clone(), digest.clone()), charter.clone());
        self.real.publish(seat, charter, digest).await?;
        self.post(seat.clone(), digest.clone());
        Ok(())
    }
}
