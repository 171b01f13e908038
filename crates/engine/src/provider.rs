//! What the engine needs of a place where machines run.

use std::path::Path;

use futures::future::LocalBoxFuture;
use kubewright_hooks::Directory;
use kubewright_node::depot::{AwsAccess, Charter};
use kubewright_node::{ClusterId, Digest, Failure, Heritage, Location, NodeName, Output};
use kubewright_plan::{Infrastructure, Memo, Record, Seat};
use tokio::io::AsyncRead;
use tokio_util::sync::CancellationToken;

/// The half of a provider that does I/O. Its pure half is its [`Infrastructure`].
pub trait Provider {
    type Infrastructure: Infrastructure;

    /// Lists what carries the cluster's name or its id. A listing that fails is an error, never empty.
    fn observe(
        &self,
        record: Option<&Record>,
    ) -> impl Future<Output = Result<Self::Infrastructure, Failure>>;

    fn change(
        &self,
        change: &ChangeOf<Self>,
        context: ChangeContext<'_>,
    ) -> impl Future<Output = Result<(), Failure>>;

    /// Runs a program as root on a machine that was observed or created. Its input stays open
    /// after `input`, until the program ends or this future is dropped.
    fn exec(
        &self,
        node: &NodeName,
        command: &[&str],
        input: impl AsyncRead + Unpin,
    ) -> impl Future<Output = Result<Output, Failure>>;

    /// Puts a file in the depot, unless it is there.
    fn deposit(&self, _: &Digest, _: Contents<'_>) -> impl Future<Output = Result<(), Failure>> {
        async { Err(no_depot()) }
    }

    /// Puts a charter there, so that a listing shows it with this digest.
    fn publish(
        &self,
        _: &Seat,
        _: &Charter,
        _: &Digest,
    ) -> impl Future<Output = Result<(), Failure>> {
        async { Err(no_depot()) }
    }

    /// What the control planes' charter says of a formed cluster.
    fn heritage(&self, _: &ClusterId) -> impl Future<Output = Result<Option<Heritage>, Failure>> {
        async { Ok(None) }
    }

    /// The depot's place for backups. Without an id, those of all clusters of this name.
    fn own_backups(
        &self,
        _: Option<&ClusterId>,
    ) -> impl Future<Output = Result<Vec<Location>, Failure>> {
        async { Ok(Vec::new()) }
    }

    /// The user's own way to buckets at this provider.
    fn bucket_access(&self) -> impl Future<Output = Result<Option<AwsAccess>, Failure>> {
        async { Ok(None) }
    }

    /// After `destroy`, removes what this machine holds of the cluster, and describes what stays.
    fn take_leave(&self, _: &Record) -> Vec<String> {
        Vec::new()
    }

    /// Where SSH reaches a node that was observed.
    fn address(&self, record: &Record, node: &NodeName) -> Option<String> {
        let mut nodes = self.directory(record).ok()?.nodes.into_iter();
        nodes.find(|other| other.name == *node).map(|found| found.login.host)
    }

    /// The way to each node, for OpenSSH and Ansible.
    fn directory(&self, record: &Record) -> Result<Directory, Failure> {
        Err(Failure::permanent(format!(
            "nodes of the {} provider run no SSH server",
            record.provider
        ))
        .with_hint("`kubewright ssh NODE` reaches them in another way"))
    }
}

fn no_depot() -> Failure {
    Failure::permanent("this provider has no bucket for its machines")
}

#[derive(Debug, Clone, Copy)]
pub enum Contents<'a> {
    Bytes(&'a [u8]),
    Slice { file: &'a Path, offset: u64, length: u64 },
}

pub type ChangeOf<P> = <<P as Provider>::Infrastructure as Infrastructure>::Change;

#[derive(Clone, Copy)]
pub struct ChangeContext<'a> {
    pub record: &'a Record,
    pub progress: &'a dyn Fn(&str),
    /// Writes to the state at once. `record` stays as it was.
    pub remember: &'a dyn Fn(Memo) -> LocalBoxFuture<'a, Result<(), Failure>>,
    /// A change is never dropped halfway. One that takes minutes ends early on this.
    pub stop: &'a CancellationToken,
}
