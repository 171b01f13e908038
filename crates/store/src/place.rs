//! A folder or a bucket, and the lock of either.

use crate::bucket::Renewing;
use crate::{Backend, Bucket, Error, Folder, Holder, Lock};

/// Where one cluster's state is.
#[derive(Debug, Clone)]
pub enum Place {
    Folder(Folder),
    Bucket(Bucket),
}

impl Place {
    /// Fails, naming the holder, when a live command has the lock. `waiting` is told, once, if it
    /// takes time to find out whether a holder is dead. Clones of this place share the lock.
    pub async fn lock(&self, holder: &Holder, waiting: &dyn Fn(&str)) -> Result<Guard, Error> {
        Ok(Guard(match self {
            Self::Folder(folder) => Held::Folder(folder.lock(holder)?),
            Self::Bucket(bucket) => Held::Bucket(bucket.lock(holder, waiting).await?),
        }))
    }
}

impl Backend for Place {
    fn place(&self) -> String {
        match self {
            Self::Folder(folder) => folder.place(),
            Self::Bucket(bucket) => bucket.place(),
        }
    }

    async fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        match self {
            Self::Folder(folder) => folder.read().await,
            Self::Bucket(bucket) => bucket.read().await,
        }
    }

    async fn replace(&self, expected: Option<&[u8]>, next: Option<&[u8]>) -> Result<(), Error> {
        match self {
            Self::Folder(folder) => folder.replace(expected, next).await,
            Self::Bucket(bucket) => bucket.replace(expected, next).await,
        }
    }

    fn check_lock(&self) -> Result<(), Error> {
        match self {
            Self::Folder(folder) => folder.check_lock(),
            Self::Bucket(bucket) => bucket.check_lock(),
        }
    }
}

/// In a bucket, a guard that is only dropped stops renewing, and the next command waits a term.
#[derive(Debug)]
#[must_use]
pub struct Guard(Held);

#[derive(Debug)]
enum Held {
    Folder(Lock),
    Bucket(Renewing),
}

impl Guard {
    /// The last holder, if it never gave the lock back.
    pub fn abandoned_by(&self) -> Option<&Holder> {
        match &self.0 {
            Held::Folder(lock) => lock.abandoned_by(),
            Held::Bucket(lease) => lease.abandoned_by(),
        }
    }

    /// Gives the lock back. One that another command has since taken stays with that command.
    pub async fn release(self) -> Result<(), Error> {
        match self.0 {
            Held::Folder(_) => Ok(()),
            Held::Bucket(lease) => lease.release().await,
        }
    }
}
