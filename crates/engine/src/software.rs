//! What nodes are given: the agent, their software, and in a restore the backup.

use std::collections::BTreeMap;
use std::io::Seek as _;
use std::path::PathBuf;

use futures::future::LocalBoxFuture;
use kubewright_node::{Answer, ClusterId, Cpu, Digest, Failure, NodeName, Part, Request, UPLOADS};
use tokio::sync::Mutex;

use crate::upload::Upload;
use crate::{AgentBinary, Contents, Provider, agent};

pub struct Kit {
    pub agents: BTreeMap<Cpu, AgentBinary>,
    pub software: Box<dyn Software>,
    /// For a restore.
    pub snapshot: Option<Snapshot>,
}

/// The etcd snapshot out of a backup that has been checked.
pub struct Snapshot {
    /// It has no name, so that a killed command leaves no copy of the cluster's data.
    file: std::fs::File,
    length: u64,
    pub(crate) sha256: Digest,
    /// Readers of one file share its position.
    turn: Mutex<()>,
}

impl Snapshot {
    pub fn new(mut file: std::fs::File) -> std::io::Result<Self> {
        file.rewind()?;
        let sha256 = Digest::of_reader(&file)?;
        Ok(Self { length: file.metadata()?.len(), file, sha256, turn: Mutex::new(()) })
    }

    pub(crate) async fn upload(
        &self,
        provider: &impl Provider,
        node: &NodeName,
    ) -> Result<(), Failure> {
        let _turn = self.turn.lock().await;
        let rewound = self.file.try_clone().and_then(|mut file| file.rewind().map(|()| file));
        let file = rewound
            .map_err(|error| Failure::permanent(format!("cannot read the backup: {error}")))?;
        let (path, sha256) = (&format!("{UPLOADS}/{}", self.sha256), &self.sha256);
        let upload = Upload { name: "the backup", path, mode: "600", sha256 };
        upload.stream(provider, node, tokio::fs::File::from_std(file), self.length).await
    }
}

pub trait Software {
    /// All that a blank machine needs. `pins` has the checksums of downloads, by their names.
    fn parcels<'a>(
        &'a self,
        cpu: Cpu,
        pins: &'a BTreeMap<String, Digest>,
        progress: &'a dyn Fn(&str),
    ) -> LocalBoxFuture<'a, Result<Vec<Parcel>, Failure>>;

    fn helm<'a>(
        &'a self,
        cpu: Cpu,
        pins: &'a BTreeMap<String, Digest>,
    ) -> LocalBoxFuture<'a, Result<Parcel, Failure>>;
}

#[derive(Debug, Clone)]
pub struct Parcel {
    pub part: Part,
    /// The file, offset and length of a part that has no URL.
    pub bytes: Option<(PathBuf, u64, u64)>,
}

impl Parcel {
    pub(crate) fn contents(&self) -> Option<Contents<'_>> {
        let (file, offset, length) = self.bytes.as_ref()?;
        Some(Contents::Slice { file, offset: *offset, length: *length })
    }

    async fn upload(&self, provider: &impl Provider, node: &NodeName) -> Result<(), Failure> {
        let Some(contents) = self.contents() else { return Ok(()) };
        let Part { name, sha256, .. } = &self.part;
        let path = &format!("{UPLOADS}/{sha256}");
        Upload { name, path, mode: "600", sha256 }.send(provider, node, contents).await
    }
}

/// Sends only what the node lacks, so that a run that was cut short is not repeated.
pub(crate) async fn deliver(
    provider: &impl Provider,
    cluster: &ClusterId,
    node: &NodeName,
    parcels: &[Parcel],
    progress: &dyn Fn(&str),
) -> Result<(), Failure> {
    let question = Request::Lacking(parcels.iter().map(|parcel| parcel.part.clone()).collect());
    let Answer::Lacking(lacking) = agent::call(provider, cluster, node, question).await? else {
        return Err(Failure::outcome_unknown("the agent answered another question"));
    };
    for parcel in parcels.iter().filter(|parcel| lacking.contains(&parcel.part)) {
        progress(&format!("uploading {}", parcel.part.name));
        parcel.upload(provider, node).await?;
    }
    Ok(())
}
