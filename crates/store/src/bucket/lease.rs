//! One writer at a time, by a lease in the object `lock`.
//!
//! Every write of it is conditional and changes its bytes, and so its `ETag`. A waiter takes over
//! only a version that it has watched for a full term. That version was sent before the waiter saw
//! it, and the holder stops two thirds of a term after sending. No two clocks are ever compared.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::objects::{Object, Objects, Removal, Swap};
use super::probe::probe;
use crate::{Error, Holder};

const LOCK: &str = "lock";
const RENEWALS_IN_A_TERM: u32 = 10;
const LOOKS_IN_A_TERM: u32 = 60;

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Note {
    holder: Holder,
    /// Random, so that a holder knows its own writes, also those whose answer it never got.
    token: String,
    term: Duration,
    renewal: u64,
}

impl Note {
    fn of(object: Option<&Object>) -> Option<Self> {
        serde_json::from_slice(object?.content()?).ok()
    }

    fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a note has text keys and serialises without I/O")
    }
}

fn holder_of(object: Option<&Object>) -> Option<Holder> {
    Note::of(object).map(|note| note.holder)
}

/// The monotonic clock stands still while a laptop sleeps, and the wall clock can be set back.
#[derive(Debug, Clone, Copy)]
struct Moment(Instant, SystemTime);

impl Moment {
    fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn age(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

#[derive(Debug)]
enum Standing {
    Held {
        /// When the last write that is known to have worked was sent.
        sent: Moment,
        /// Why the last renewal failed, if it did.
        trouble: Option<String>,
    },
    Ended(String),
}

impl Standing {
    fn check(&self, term: Duration) -> Result<(), String> {
        match self {
            Self::Held { sent, .. } if sent.age() < term * 2 / 3 => Ok(()),
            Self::Held { sent, trouble } => Err(format!(
                "it was last renewed {} s ago\n{}",
                sent.age().as_secs(),
                trouble.as_deref().unwrap_or("the store hangs, or this command was suspended")
            )),
            Self::Ended(cause) => Err(cause.clone()),
        }
    }
}

#[derive(Debug)]
pub(super) struct Lease {
    objects: Arc<Objects>,
    note: Note,
    removal: Removal,
    standing: Mutex<Standing>,
}

impl Lease {
    /// The cause, unless the lease surely holds.
    pub(super) fn check(&self) -> Result<(), String> {
        self.standing().check(self.note.term)
    }

    pub(super) fn removal(&self) -> Removal {
        self.removal
    }

    fn standing(&self) -> MutexGuard<'_, Standing> {
        self.standing.lock().expect("nothing panics with it")
    }

    fn is_ours(&self, object: &Object) -> bool {
        Note::of(Some(object)).is_some_and(|note| note.token == self.note.token)
    }

    /// Even a stale lease may be renewed: the write works only if nobody has taken over.
    async fn renew(&self, renewal: u64) -> Result<Option<Standing>, Error> {
        let found = self.objects.get(LOCK).await?;
        if !found.as_ref().is_some_and(|found| self.is_ours(found)) {
            return Ok(Some(Standing::Ended(match holder_of(found.as_ref()) {
                Some(holder) => format!("{holder} has taken it over"),
                None => "it was removed".to_owned(),
            })));
        }
        let (next, sent) = (Note { renewal, ..self.note.clone() }.to_json(), Moment::now());
        Ok(match self.objects.swap(LOCK, found.as_ref(), &next).await? {
            Swap::Done(_) => Some(Standing::Held { sent, trouble: None }),
            Swap::Refused(_) => None,
        })
    }

    async fn keep_renewing(self: Arc<Self>) {
        for renewal in 1.. {
            sleep(self.note.term / RENEWALS_IN_A_TERM).await;
            match (self.renew(renewal).await, &mut *self.standing()) {
                (_, Standing::Ended(_)) => return,
                (Ok(Some(next)), standing) => *standing = next,
                (Ok(None), _) => {}
                (Err(error), Standing::Held { trouble, .. }) => *trouble = Some(error.to_string()),
            }
        }
    }
}

/// A lease that is renewed until this is dropped.
#[derive(Debug)]
pub(crate) struct Renewing {
    lease: Arc<Lease>,
    task: JoinHandle<()>,
    abandoned_by: Option<Holder>,
}

impl Renewing {
    pub(super) fn lease(&self) -> Arc<Lease> {
        self.lease.clone()
    }

    pub(crate) fn abandoned_by(&self) -> Option<&Holder> {
        self.abandoned_by.as_ref()
    }

    pub(crate) async fn release(self) -> Result<(), Error> {
        let lease = self.lease();
        drop(self);
        // A renewal that is still on its way can get in between, once.
        for _ in 0..3 {
            let ours = lease.objects.get(LOCK).await?.filter(|found| lease.is_ours(found));
            let Some(ours) = ours else { return Ok(()) };
            if lease.objects.remove(LOCK, &ours, lease.removal).await? {
                return Ok(());
            }
        }
        let place = lease.objects.place().to_owned();
        Err(Error::UnfitStore { place, fault: "refuses a removal whose If-Match holds" })
    }
}

impl Drop for Renewing {
    fn drop(&mut self) {
        self.task.abort();
        *self.lease.standing() = Standing::Ended("it has given it up".to_owned());
    }
}

pub(super) async fn acquire(
    objects: &Arc<Objects>,
    holder: &Holder,
    term: Duration,
    waiting: &dyn Fn(&str),
) -> Result<Renewing, Error> {
    // A read comes first, since some stores answer a write to a missing bucket by creating it.
    let found = match objects.get(LOCK).await? {
        Some(held) if held.content().is_some() => watch(objects, held, term, waiting).await?,
        free => free,
    };
    let removal = probe(objects).await?;
    let token = format!("{:032x}", rand::random::<u128>());
    let (note, sent) = (Note { holder: holder.clone(), token, term, renewal: 0 }, Moment::now());
    if let Swap::Refused(winner) = objects.swap(LOCK, found.as_ref(), &note.to_json()).await? {
        return Err(Error::Locked(holder_of(winner.as_ref())));
    }
    let standing = Mutex::new(Standing::Held { sent, trouble: None });
    let lease = Arc::new(Lease { objects: objects.clone(), note, removal, standing });
    let task = tokio::spawn(lease.clone().keep_renewing());
    Ok(Renewing { lease, task, abandoned_by: holder_of(found.as_ref()) })
}

/// Gives the lock as it is once it is free or has run out. Fails at the first sign of life.
async fn watch(
    objects: &Objects,
    held: Object,
    own_term: Duration,
    waiting: &dyn Fn(&str),
) -> Result<Option<Object>, Error> {
    let since = Instant::now();
    let note = Note::of(Some(&held));
    let term = note.as_ref().map_or(own_term, |note| note.term.max(own_term));
    let locked = Error::Locked(note.map(|note| note.holder));
    waiting(&format!("{locked}; waiting up to {} s to see whether it still runs", term.as_secs()));
    while since.elapsed() < term {
        sleep(own_term / LOOKS_IN_A_TERM).await;
        match objects.get(LOCK).await? {
            Some(found) if found == held => {}
            Some(found) if found.content().is_some() => {
                return Err(Error::Locked(holder_of(Some(&found))));
            }
            free => return Ok(free),
        }
    }
    Ok(Some(held))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_clock_makes_a_lease_stale_well_before_its_term() {
        let Moment(monotonic, wall) = Moment::now();
        let seconds = Duration::from_secs;
        let holds = |sent| Standing::Held { sent, trouble: None }.check(seconds(30)).is_ok();
        let earlier = |by| monotonic.checked_sub(seconds(by)).unwrap();
        assert!(holds(Moment(earlier(10), wall - seconds(10))));
        assert!(!holds(Moment(monotonic, wall - seconds(20))), "the laptop slept");
        assert!(!holds(Moment(earlier(20), wall + seconds(99))), "the clock was set back");
    }
}
