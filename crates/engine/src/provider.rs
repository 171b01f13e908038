//! What the engine needs of a place where machines run.

use kubewright_hooks::Directory;
use kubewright_node::{ClusterId, Failure, NodeName};
use kubewright_plan::{Infrastructure, Record};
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

    /// The way to each node, for OpenSSH and Ansible.
    fn directory(&self, record: &Record) -> Result<Directory, Failure> {
        Err(Failure::permanent(format!(
            "nodes of the {} provider run no SSH server",
            record.provider
        ))
        .with_hint("`kubewright ssh NODE` reaches them in another way"))
    }
}

pub type ChangeOf<P> = <<P as Provider>::Infrastructure as Infrastructure>::Change;

#[derive(Clone, Copy)]
pub struct ChangeContext<'a> {
    pub cluster: &'a ClusterId,
    pub progress: &'a dyn Fn(&str),
    /// A change is never dropped halfway. One that takes minutes ends early on this.
    pub stop: &'a CancellationToken,
}

#[derive(Debug, Default)]
pub struct Output {
    pub status: i64,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}
