//! The state store: one versioned document for each cluster, with its secrets encrypted by age.

mod error;
mod folder;
mod key;
mod lock;
mod state;

pub use error::Error;
pub use folder::Folder;
pub use key::{KEY_VARIABLE, KeySource, UserKey};
pub use lock::{Holder, Lock};
pub use state::{Backend, FORMAT, State, Store};
