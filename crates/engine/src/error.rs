use kubewright_node::Failure;
use kubewright_plan::{Refusal, Summary};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the plan is refused")]
    Refused(Vec<Refusal>),
    #[error("cannot list what the cluster has")]
    Observe(#[source] Failure),
    #[error("cannot {step}")]
    Step { step: Box<Summary>, source: Failure },
    #[error("cannot check the hook {hook}")]
    HookCheck { hook: String, source: Failure },
    #[error("the next step would {0}, which you have not approved")]
    NotApproved(Box<Summary>),
    #[error("\"{0}\" was done several times, and is still needed")]
    NotConverging(Box<Summary>),
    #[error("the planner made an unsafe plan, which was not run: {0}")]
    UnsafePlan(String),
    #[error("interrupted")]
    Interrupted,
    #[error(transparent)]
    Store(#[from] kubewright_store::Error),
}
