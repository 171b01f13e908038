//! The steps that take hosts into the cluster and let them go. Nothing here does I/O.

use kubewright_plan::{Draft, Impact, Intent, KnownHost, Memo, Refusal, StepId, Summary, Verb};

use crate::Change;
use crate::listing::{Contact, Host, Listing};
use crate::waiver::{UNREACHABLE, Waiver};

pub(crate) fn converge(listing: &Listing, intent: &Intent, draft: &mut Draft<Change>) {
    let mut bastions = Vec::new();
    for (endpoint, key) in &listing.new_bastion_keys {
        let memo = Memo::BastionKey { endpoint: endpoint.clone(), key: key.text.clone() };
        let summary =
            Summary::new(Verb::Update, "bastion-key", endpoint).with_detail(&key.fingerprint);
        bastions.push(draft.remember(memo, summary, []));
    }
    for host in listing.hosts.iter().filter(|host| intent.concerns(&host.name)) {
        if host.is_listed {
            take(listing, host, &bastions, draft);
        } else if host.facts().is_some() && !listing.is_claimed(host) {
            forget(host, "it holds nothing of this cluster", None, draft);
        }
    }
}

fn take(listing: &Listing, host: &Host, bastions: &[StepId], draft: &mut Draft<Change>) {
    let noted = match &host.contact {
        Contact::Failed { .. } => return,
        Contact::NotTried => None,
        Contact::Made { .. } => note(listing, host, draft),
    };
    if !listing.is_claimed(host) {
        let summary =
            Summary::of_node(Verb::Create, "claim", &host.name).with_detail(&host.address);
        let after = bastions.iter().copied().chain(noted);
        let step = draft.change(Change::Claim(host.name.clone()), summary, after);
        draft.boots(&host.name, step);
    }
}

fn note(listing: &Listing, host: &Host, draft: &mut Draft<Change>) -> Option<StepId> {
    let Contact::Made { facts, key } = &host.contact else { return None };
    let known = KnownHost {
        address: host.address.clone(),
        port: host.port,
        user: host.user.clone(),
        host_key: key.text.clone(),
        private_address: host.private_address()?,
        seat: host.seat.clone(),
        cpu: host.cpu(),
        kind: facts.kind(),
    };
    let verb = match &host.recorded {
        Some(recorded) if *recorded == known => return None,
        Some(recorded) => {
            if recorded.address != known.address && !listing.is_claimed(host) {
                draft.warn(format!(
                    "{} is another machine now; the one at {} is not reset, so switch it off",
                    host.name, recorded.address
                ));
            }
            Verb::Update
        }
        None => Verb::Create,
    };
    let summary = Summary::of_node(verb, "host-record", &host.name)
        .with_detail(format!("{}, with the key {}", host.address, key.fingerprint));
    Some(draft.remember(Memo::Host(host.name.clone(), known), summary, []))
}

/// A host that may hold something of the cluster and cannot be asked.
pub(crate) fn blocks_destroy(listing: &Listing, host: &Host) -> Option<Refusal> {
    let Contact::Failed { refusal, .. } = &host.contact else { return None };
    let was_never_taken = listing.id.is_some() && host.recorded.is_none();
    if was_never_taken || listing.waivers.cover(UNREACHABLE, &host.name) {
        return None;
    }
    Some(match refusal {
        Refusal::Check { .. } => refusal.clone(),
        other => Refusal::Check {
            message: other.to_string(),
            hint: format!("{}; a waiver leaves on the host whatever it holds", other.hint()),
            waiver: Waiver::of(UNREACHABLE, &host.name).to_string(),
        },
    })
}

pub(crate) fn let_go(listing: &Listing, host: &Host, draft: &mut Draft<Change>) {
    if let Contact::Failed { refusal, .. } = &host.contact {
        draft.warn(format!("{} is left as it is: {refusal}", host.name));
        return forget(host, "it is not reset", None, draft);
    }
    // A machine that the file has renamed is here twice, and is reset once.
    let is_due = host.claim().is_some_and(|claim| {
        let namesake = listing.host(&claim.node).filter(|other| listing.is_claimed(other));
        listing.is_ours(claim) && namesake.is_none_or(|other| other.name == host.name)
    });
    let reset = is_due.then(|| {
        let summary = Summary::of_node(Verb::Delete, "node", &host.name)
            .with_impact(Impact::Destructive)
            .with_detail(format!("reset {}", host.address));
        draft.change(Change::Release(host.name.clone()), summary, [])
    });
    forget(host, "", reset, draft);
}

fn forget(host: &Host, why: &str, after: Option<StepId>, draft: &mut Draft<Change>) {
    if host.recorded.is_some() {
        let summary = Summary::of_node(Verb::Delete, "host-record", &host.name).with_detail(why);
        draft.remember(Memo::ForgetHost(host.name.clone()), summary, after);
    }
}
