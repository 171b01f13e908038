//! The loop: observe, plan, execute, and again until the plan is empty. It prints nothing.

mod agent;
mod drift;
mod error;
mod event;
mod executor;
mod mended;
mod observe;
mod perform;
pub mod pki;
mod provider;
mod rancher;
mod rounds;
mod software;
mod upload;

pub use agent::{AgentBinary, ask};
pub use error::Error;
pub use event::Event;
pub use kubewright_node::Output;
pub use observe::{list, observe};
pub use provider::{ChangeContext, ChangeOf, Contents, Provider};
pub use rancher::{Pending, Rancher};
pub use rounds::{Application, Approval, Engine, Goal, vetted};
pub use software::{Kit, Parcel, Snapshot, Software};
