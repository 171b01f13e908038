//! State in a local folder: `.kubewright/NAME/` beside the cluster file.

use std::io::{ErrorKind, Write as _};
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::OpenOptionsExt as _;

use crate::{Backend, Error, Holder, Lock};

#[derive(Debug, Clone)]
pub struct Folder(PathBuf);

impl Folder {
    /// `beside` is the folder of the cluster file.
    pub fn of(beside: &Path, cluster: &str) -> Self {
        Self(beside.join(".kubewright").join(cluster))
    }

    /// Fails at once, naming the holder, if another process has the lock.
    pub fn lock(&self, holder: &Holder) -> Result<Lock, Error> {
        Lock::acquire(&self.0, holder)
    }

    fn document(&self) -> PathBuf {
        self.0.join("state.json")
    }
}

impl Backend for Folder {
    fn place(&self) -> String {
        self.0.display().to_string()
    }

    async fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        match fs_err::read(self.document()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => Ok(Some(bytes?)),
        }
    }

    async fn replace(&self, expected: Option<&[u8]>, next: Option<&[u8]>) -> Result<(), Error> {
        if self.read().await?.as_deref() != expected {
            return Err(Error::Conflict(self.place()));
        }
        if let Some(bytes) = next {
            // One name for every write, so that a killed one leaves no growing litter.
            let draft = self.0.join("state.json.new");
            let mut file = fs_err::OpenOptions::new()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(&draft)?;
            file.write_all(bytes)?;
            file.sync_all()?;
            fs_err::rename(draft, self.document())?;
        } else {
            fs_err::remove_file(self.document())?;
        }
        // The folders themselves may be as new as the file.
        for folder in self.0.ancestors().take(3).filter(|folder| !folder.as_os_str().is_empty()) {
            fs_err::File::open(folder)?.sync_all()?;
        }
        Ok(())
    }
}
