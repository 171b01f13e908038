//! A cluster file on disk, with the files that it names and the state beside it.

use std::io::Read as _;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use kubewright_engine::AgentBinary;
use kubewright_plan::Intent;
use kubewright_spec::{ClusterFile, MAX_FILE_BYTES, Problem, Spec};
use kubewright_store::{Folder, Holder, Lock, Store};

use crate::error::{Error, Result};
use crate::{agent_binary, home, providers};

/// The text of a cluster file, valid or not.
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    pub(crate) bytes: Vec<u8>,
}

/// One byte past the limit shows that a file is too large, however large it is.
fn read_bounded(file: impl std::io::Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Source {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::File::open(path).and_then(read_bounded).map_err(|error| {
            Error::new(format!("cannot read {}: {error}", path.display())).hint(
                "name the cluster file with `-f FILE`; `kubewright init --provider local` writes one",
            )
        })?;
        Ok(Self { path: path.to_owned(), bytes })
    }

    pub(crate) fn explain(&self, problems: &[Problem]) -> Error {
        let name = self.path.to_string_lossy();
        Error::several(problems.iter().map(|problem| problem.render(&name, &self.bytes)))
    }
}

pub(crate) struct Project {
    pub(crate) source: Source,
    pub(crate) file: ClusterFile,
}

impl Project {
    /// Fails unless the file is valid and its provider is built.
    pub(crate) fn load(path: &Path) -> Result<Self> {
        let source = Source::read(path)?;
        let file = kubewright_spec::parse(&source.bytes)
            .and_then(|file| providers::check_built(&file).map(|()| file))
            .map_err(|problems| source.explain(&problems))?;
        Ok(Self { source, file })
    }

    pub(crate) fn spec(&self) -> &Spec {
        &self.file.spec
    }

    fn folder(&self) -> &Path {
        self.source.path.parent().unwrap_or(Path::new(""))
    }

    fn read_named(&self, path: &Path) -> std::io::Result<Vec<u8>> {
        let path = match path.strip_prefix("~") {
            Ok(rest) => etcetera::home_dir().map_err(std::io::Error::other)?.join(rest),
            Err(_) => self.folder().join(path),
        };
        let bytes = read_bounded(std::fs::File::open(path)?)?;
        if bytes.len() > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(std::io::Error::other(format!("it is larger than {limit} MiB")));
        }
        Ok(bytes)
    }

    /// What the nodes should have, and the agent that gives it to them.
    pub(crate) fn intent(&self) -> Result<(Intent, AgentBinary)> {
        let agent = agent_binary::beside_command(&providers::NODE_PLATFORM)?;
        let read = |path: &Path| self.read_named(path);
        let intent = Intent::new(&self.file, &providers::KEYS, agent.digest().clone(), &read)
            .map_err(|problems| self.source.explain(&problems))?;
        Ok((intent, agent))
    }

    pub(crate) fn state_folder(&self) -> Folder {
        Folder::of(self.folder(), self.spec().name.as_str())
    }

    /// To be taken before the store is opened for writing.
    pub(crate) fn lock(&self, command: &str) -> Result<Lock> {
        let unknown = |_| "unknown".to_owned();
        let holder = Holder {
            command: command.to_owned(),
            user: whoami::username().unwrap_or_else(unknown),
            host: whoami::hostname().unwrap_or_else(unknown),
            pid: std::process::id(),
            since: Timestamp::now(),
        };
        Ok(self.state_folder().lock(&holder)?)
    }

    pub(crate) async fn store(&self) -> Result<Store<Folder>> {
        let key = home::key_source()?;
        Ok(Store::open(self.state_folder(), self.spec().name.as_str(), || key.load()).await?)
    }

    pub(crate) fn no_state(&self) -> Error {
        use kubewright_store::Backend as _;
        let (name, place) = (&self.spec().name, self.state_folder().place());
        Error::new(format!("there is no state for the cluster {name} in {place}"))
            .hint("`kubewright apply` creates the cluster; if it exists, put its state back")
    }
}
