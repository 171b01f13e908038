//! The points at which a run can go wrong: before, within and after each of its effects.

use std::cell::RefCell;
use std::time::Duration;

use kubewright_node::{Failure, FailureKind};
use rand::rngs::SmallRng;
use rand::{Rng as _, SeedableRng as _};
use tokio_util::sync::CancellationToken;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// SIGKILL: nothing more happens, and nothing is cleaned up.
    Kill,
    /// Ctrl-C.
    Interrupt,
    /// The call at this point fails, once.
    Fail(FailureKind),
}

/// The timing and the fault of one run.
pub(crate) struct Timeline {
    fault: Option<(usize, Fault)>,
    random: RefCell<SmallRng>,
    passed: RefCell<Vec<String>>,
    pub(crate) killed: CancellationToken,
    pub(crate) interrupted: CancellationToken,
}

impl Timeline {
    pub(crate) fn new(seed: u64, fault: Option<(usize, Fault)>) -> Self {
        Self {
            fault,
            random: RefCell::new(SmallRng::seed_from_u64(seed)),
            passed: RefCell::default(),
            killed: CancellationToken::new(),
            interrupted: CancellationToken::new(),
        }
    }

    pub(crate) fn into_points(self) -> Vec<String> {
        self.passed.into_inner()
    }

    /// A point at which the call has had no effect yet.
    pub(crate) async fn before(&self, what: &str) -> Result<(), Failure> {
        self.pass(format!("before {what}")).await
    }

    /// A point at which the call has had some effect, so a caller cannot know what to retry.
    pub(crate) async fn after(&self, what: &str) -> Result<(), Failure> {
        self.pass(format!("after {what}")).await.map_err(|failure| match failure.kind {
            FailureKind::Transient => Failure::outcome_unknown(failure.cause),
            FailureKind::Permanent | FailureKind::OutcomeUnknown => failure,
        })
    }

    pub(crate) async fn around<T>(
        &self,
        what: &str,
        effect: impl FnOnce() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        self.before(what).await?;
        let outcome = effect()?;
        self.after(what).await?;
        Ok(outcome)
    }

    async fn pass(&self, point: String) -> Result<(), Failure> {
        // Different delays give different orders of the steps that run side by side.
        let delay = Duration::from_millis(self.random.borrow_mut().random_range(1..400));
        tokio::time::sleep(delay).await;
        let index = self.passed.borrow().len();
        if !self.killed.is_cancelled() {
            self.passed.borrow_mut().push(point.clone());
            match self.fault.filter(|(at, _)| *at == index) {
                None => {}
                Some((_, Fault::Kill)) => self.killed.cancel(),
                Some((_, Fault::Interrupt)) => self.interrupted.cancel(),
                Some((_, Fault::Fail(kind))) => {
                    return Err(Failure::new(kind, format!("a fault {point}")));
                }
            }
        }
        if self.killed.is_cancelled() {
            std::future::pending::<()>().await;
        }
        Ok(())
    }
}
