use std::fs::TryLockError;
use std::io;
use std::path::Path;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// An exclusive lock between processes. It ends when dropped, or with its process.
#[derive(Debug)]
pub struct FileLock {
    _file: fs_err::File,
}

impl FileLock {
    /// Returns `None` while someone else holds the lock.
    pub fn try_acquire(path: &Path) -> io::Result<Option<Self>> {
        let file = fs_err::OpenOptions::new().create(true).append(true).open(path)?;
        match file.file().try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(io::Error::new(
                error.kind(),
                format!("cannot lock {}: {error}", path.display()),
            )),
        }
    }

    /// Polls, because a thread blocked on the lock could not be cancelled.
    pub async fn acquire(path: &Path) -> io::Result<Self> {
        loop {
            if let Some(lock) = Self::try_acquire(path)? {
                return Ok(lock);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
