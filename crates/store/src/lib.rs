//! The state store: one versioned document for each cluster, with its secrets encrypted by age.

mod bucket;
mod error;
mod folder;
mod key;
mod lock;
mod place;
mod state;

pub use bucket::{Bucket, BucketSettings, SdkLogin};
pub use error::Error;
pub use folder::Folder;
pub use key::{KEY_VARIABLE, KeySource, UserKey};
pub use lock::{Holder, Lock};
pub use place::{Guard, Place};
pub use state::{Backend, State, Store};
