//! One writer at a time, by `flock`. The lock ends with its process, however that ends.

use std::fmt;
use std::fs::TryLockError;
use std::io::{ErrorKind, Write as _};
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Error;

const FILE: &str = "lock";

/// A holder writes its name just after it gets the lock.
const NAME_TRIES: u32 = 20;
const NAME_PAUSE: Duration = Duration::from_millis(10);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub command: String,
    pub user: String,
    pub host: String,
    pub pid: u32,
    pub since: Timestamp,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, user, host, pid, since } = self;
        write!(f, "`kubewright {command}` of {user} on {host} (pid {pid}, since {since:.0})")
    }
}

#[derive(Debug)]
pub struct Lock {
    folder: PathBuf,
    _file: fs_err::File,
    abandoned_by: Option<Holder>,
}

impl Lock {
    pub(crate) fn acquire(folder: &Path, holder: &Holder) -> Result<Self, Error> {
        let path = folder.join(FILE);
        let read_holder = || serde_json::from_slice::<Holder>(&fs_err::read(&path).ok()?).ok();
        let mut tries = 0;
        loop {
            tries += 1;
            let opened = fs_err::create_dir_all(folder)
                .and_then(|()| fs_err::OpenOptions::new().append(true).create(true).open(&path));
            let mut file = match opened {
                // The last holder has removed the empty folder, before or after we tried to make it.
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists)
                        && tries < NAME_TRIES =>
                {
                    std::thread::sleep(NAME_PAUSE);
                    continue;
                }
                file => file?,
            };
            match file.file().try_lock() {
                Ok(()) => {}
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) => match read_holder() {
                    None if tries < NAME_TRIES => {
                        std::thread::sleep(NAME_PAUSE);
                        continue;
                    }
                    holder => return Err(Error::Locked(holder)),
                },
            }
            // A lock on a file that the last holder has since removed would exclude nobody.
            if file.metadata()?.nlink() == 0 {
                continue;
            }
            let abandoned_by = read_holder();
            file.set_len(0)?;
            file.write_all(&serde_json::to_vec(holder).map_err(std::io::Error::other)?)?;
            return Ok(Self { folder: folder.to_owned(), _file: file, abandoned_by });
        }
    }

    /// The last holder, if it was killed.
    pub fn abandoned_by(&self) -> Option<&Holder> {
        self.abandoned_by.as_ref()
    }
}

impl Drop for Lock {
    /// Leaves no empty folder behind, which would be in the way of state that is moved back.
    fn drop(&mut self) {
        let _ = fs_err::remove_file(self.folder.join(FILE));
        let _ = self.folder.ancestors().take(2).try_for_each(fs_err::remove_dir);
    }
}
