//! Rounds of observing, planning and executing, until the plan is empty.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kubewright_node::rancher::Listing;
use kubewright_node::{ClusterId, ClusterKeys, Fact, Failure};
use kubewright_plan::{
    Extent, HookDrift, Impact, Infrastructure, Intent, Inventory, Plan, Record, Summary, lint,
    plan_apply, plan_destroy,
};
use kubewright_spec::Spec;
use kubewright_store::{Backend, State, Store, UserKey};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::executor::{self, Ending};
use crate::mended::Mended;
use crate::perform::Round;
use crate::{ChangeOf, Error, Event, Kit, Provider, Rancher, observe};

/// The same round is run this often, with a growing pause, before the loop gives up.
const SAME_ROUND_LIMIT: u32 = 5;
const PAUSE: Duration = Duration::from_secs(1);
const LOCK_WATCH: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Apply(Application<'a>),
    Destroy(&'a Spec),
}

#[derive(Clone, Copy)]
pub struct Application<'a> {
    pub intent: &'a Intent,
    pub extent: Extent,
    pub kit: &'a Kit,
}

impl<'a> Goal<'a> {
    pub fn apply(intent: &'a Intent, kit: &'a Kit, extent: Extent) -> Self {
        Self::Apply(Application { intent, extent, kit })
    }

    /// Gives a [`vetted`] plan.
    pub fn plan<I: Infrastructure>(
        self,
        record: Option<&Record>,
        inventory: &Inventory<I>,
    ) -> Result<Plan<I::Change>, Error> {
        let plan = match self {
            Self::Apply(Application { intent, extent, .. }) => {
                plan_apply(intent, extent, record, inventory)
            }
            Self::Destroy(spec) => plan_destroy(spec, record, &inventory.infrastructure),
        };
        vetted(plan, record, inventory)
    }
}

/// The destructive steps that the user has agreed to.
#[derive(Debug)]
pub enum Approval {
    Only(BTreeSet<Summary>),
    /// For `destroy`: all that the cluster owns, whenever it turns up.
    Everything,
}

impl Approval {
    pub fn of<Change>(plan: &Plan<Change>) -> Self {
        Self::Only(plan.changes().cloned().collect())
    }

    fn covers(&self, step: &Summary) -> bool {
        match self {
            Self::Only(approved) => step.impact != Impact::Destructive || approved.contains(step),
            Self::Everything => true,
        }
    }
}

pub struct Engine<'a, P, B> {
    pub(crate) provider: &'a P,
    pub(crate) store: Mutex<Store<B>>,
    /// Tells of the lock even while a write of the store hangs.
    pub(crate) backend: B,
    pub(crate) key: OnceCell<UserKey>,
    pub(crate) hook_drift: RefCell<HookDrift>,
    pub(crate) mended: RefCell<Mended>,
    pub(crate) rancher: Option<Result<Box<dyn Rancher>, Failure>>,
    /// Kept until a step goes there, so that a server that is down does not slow every round.
    pub(crate) rancher_listing: RefCell<Option<Fact<Listing>>>,
}

impl<'a, P: Provider, B: Backend + Clone> Engine<'a, P, B> {
    pub fn new(provider: &'a P, store: Store<B>) -> Self {
        Self {
            provider,
            backend: store.backend().clone(),
            store: Mutex::new(store),
            key: OnceCell::new(),
            hook_drift: RefCell::default(),
            mended: RefCell::default(),
            rancher: None,
            rancher_listing: RefCell::default(),
        }
    }

    /// Names the file's Rancher server, or why it cannot be used.
    #[must_use]
    pub fn with_rancher(self, server: Option<Result<impl Rancher + 'static, Failure>>) -> Self {
        Self { rancher: server.map(|server| Ok(Box::new(server?) as _)), ..self }
    }

    async fn ask_rancher(&self, spec: &Spec, record: Option<&Record>) -> Option<Fact<Listing>> {
        let server = self.rancher.as_ref()?;
        if self.rancher_listing.borrow().is_none() {
            let id = record.map_or_else(|| ClusterId::new("none"), |record| record.id.clone());
            let find = async {
                server.as_ref().map_err(Clone::clone)?.find(&id, spec.name.as_str()).await
            };
            let found = find
                .await
                .map_or_else(|failure: Failure| Fact::Unknown(failure.cause), Fact::Present);
            self.rancher_listing.replace(Some(found));
        }
        self.rancher_listing.borrow().clone()
    }

    /// Names the key that a new cluster's secrets are encrypted to.
    pub fn encrypt_to(&self, key: UserKey) {
        self.key.get_or_init(|| key);
    }

    pub async fn record(&self) -> Option<Record> {
        self.store.lock().await.record().cloned()
    }

    /// Stores such a record. `keys` are for a cluster whose state was lost.
    pub async fn adopt(&self, record: Record, keys: Option<ClusterKeys>) -> Result<(), Error> {
        let mut store = self.store.lock().await;
        match keys.zip(self.key.get()).filter(|_| store.record().is_none()) {
            Some((keys, key)) => Ok(store.create(State { record, keys }, key).await?),
            None => Ok(store.update(|stored| *stored = record).await?),
        }
    }

    /// Observes, and gives a [`vetted`] plan.
    pub async fn plan(&self, goal: Goal<'_>) -> Result<Plan<ChangeOf<P>>, Error> {
        Box::pin(self.plan_from(goal, self.record().await.as_ref())).await
    }

    /// For a command that changes the record first, and shows the user what would follow.
    pub async fn plan_from(
        &self,
        goal: Goal<'_>,
        record: Option<&Record>,
    ) -> Result<Plan<ChangeOf<P>>, Error> {
        goal.plan(record, &self.look(goal, record).await?)
    }

    /// Observes all that a plan for this goal needs.
    pub async fn look(
        &self,
        goal: Goal<'_>,
        record: Option<&Record>,
    ) -> Result<Inventory<P::Infrastructure>, Error> {
        let mut inventory = match goal {
            Goal::Apply(Application { extent: Extent::Cluster, intent, .. }) => {
                let rancher = self.ask_rancher(&intent.spec, record).await;
                Inventory { rancher, ..observe(self.provider, record).await? }
            }
            Goal::Apply(_) | Goal::Destroy(_) => observe::list(self.provider, record).await?,
        };
        inventory.hook_drift.clone_from(&self.hook_drift.borrow());
        if let Fact::Present((_, survey)) = &mut inventory.cluster
            && let Fact::Present(installed) = &mut survey.installed
        {
            self.mended.borrow().overlook_drift(installed);
        }
        Ok(inventory)
    }

    /// The caller holds the store's lock. If that is lost, all work stops, as on `stop`.
    pub async fn run(
        &self,
        goal: Goal<'_>,
        approval: &Approval,
        stop: &CancellationToken,
        events: &dyn Fn(Event<'_>),
    ) -> Result<(), Error> {
        let stop = stop.child_token();
        let mut rounds = Box::pin(self.rounds(goal, approval, &stop, events));
        loop {
            if let Ok(outcome) = tokio::time::timeout(LOCK_WATCH, &mut rounds).await {
                return outcome;
            }
            if let Err(lost) = self.backend.check_lock() {
                stop.cancel();
                return rounds.await.or(Err(lost.into()));
            }
        }
    }

    async fn rounds(
        &self,
        goal: Goal<'_>,
        approval: &Approval,
        stop: &CancellationToken,
        events: &dyn Fn(Event<'_>),
    ) -> Result<(), Error> {
        let mut runs: BTreeMap<Vec<Summary>, u32> = BTreeMap::new();
        loop {
            let plan =
                stop.run_until_cancelled(self.plan(goal)).await.ok_or(Error::Interrupted)??;
            let steps: Vec<Summary> = plan.round().map(|(_, step)| step.summary.clone()).collect();
            let Some(first) = steps.first().cloned() else { return self.clear_journal().await };
            if let Some(step) = steps.iter().find(|step| !approval.covers(step)) {
                return Err(Error::NotApproved(Box::new(step.clone())));
            }
            // Between two disruptions that went well, the same waits and notes are progress.
            let disrupts =
                |steps: &[Summary]| steps.iter().any(|step| step.impact != Impact::Additive);
            if disrupts(&steps) && !runs.contains_key(&steps) {
                runs.retain(|earlier, _| disrupts(earlier));
            }
            let times = *runs.entry(steps).and_modify(|times| *times += 1).or_insert(1);

            let seated;
            let goal = match goal {
                Goal::Apply(application) => {
                    seated = application.intent.with_roster(plan.roster.clone());
                    Goal::Apply(Application { intent: &seated, ..application })
                }
                Goal::Destroy(_) => goal,
            };
            let round = Round::new(self, goal, &plan, events);
            let ending = executor::run(&plan, stop, events, async |step, halt| {
                round.perform(step, halt).await
            })
            .await;
            let noted = round.end().await;
            match ending.and_then(|ending| noted.map(|()| ending))? {
                // The state goes last. Another look could only find other clusters of this name.
                Ending::Complete if self.record().await.is_none() => return Ok(()),
                Ending::Uncertain(error) if times >= SAME_ROUND_LIMIT => return Err(error),
                Ending::Complete if times >= SAME_ROUND_LIMIT => {
                    return Err(Error::NotConverging(Box::new(first)));
                }
                Ending::Complete if times == 1 => {}
                Ending::Complete | Ending::Uncertain(_) => {
                    stop.run_until_cancelled(tokio::time::sleep(PAUSE * times)).await;
                }
            }
        }
    }

    /// With nothing left to do, no change is in doubt any more.
    async fn clear_journal(&self) -> Result<(), Error> {
        let mut store = self.store.lock().await;
        if store.record().is_some() {
            store.update(|record| record.journal.clear()).await?;
        }
        Ok(())
    }
}

/// Lets a plan through only if it has no refusal and passes the lint.
pub fn vetted<I: Infrastructure>(
    plan: Plan<I::Change>,
    record: Option<&Record>,
    inventory: &Inventory<I>,
) -> Result<Plan<I::Change>, Error> {
    if !plan.refusals.is_empty() {
        return Err(Error::Refused(plan.refusals));
    }
    lint(&plan, record, inventory).map_err(Error::UnsafePlan)?;
    Ok(plan)
}
