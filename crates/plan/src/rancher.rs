//! The cluster's entry in a Rancher server.

use kubewright_node::rancher::Listing;
use kubewright_node::{Fact, NodeName};
use kubewright_spec::{Rancher, Spec};

use crate::{Action, Draft, Impact, Memo, RancherAction, Record, Refusal, Summary, Verb};

/// The server that the state has noted, if the file still has its token.
fn known_server<'a, Change>(
    spec: &Spec,
    record: Option<&'a Record>,
    draft: &mut Draft<Change>,
) -> Option<&'a str> {
    let noted = record?.rancher.as_deref()?;
    let is_named = spec.rancher.as_ref().is_some_and(|rancher| rancher.origin() == noted);
    if !is_named {
        draft.warn(format!("the file no longer names {noted}, so the cluster's entry there stays"));
    }
    is_named.then_some(noted)
}

/// `listing` is absent if the server was not asked.
pub(crate) fn register<Change>(
    spec: &Spec,
    record: Option<&Record>,
    listing: Option<&Fact<Listing>>,
    via: &NodeName,
    draft: &mut Draft<Change>,
) {
    draft.next_stage();
    let is_noted = known_server(spec, record, draft).is_some();
    let url = spec.rancher.as_ref().map(Rancher::origin);
    let noting = (record.and_then(|record| record.rancher.clone()) != url).then(|| {
        let summary =
            Summary::new(Verb::Update, "state", &spec.name).with_detail("note its Rancher server");
        draft.add(Action::Remember(Memo::Rancher(url.clone())), summary, [])
    });
    let Some(url) = url else { return };
    let (verb, detail) = match listing {
        None if is_noted => return,
        Some(Fact::Present(Listing::Active)) => return,
        Some(Fact::Present(Listing::Taken)) => return draft.refuse(Refusal::TakenInRancher(url)),
        Some(Fact::Present(Listing::Inactive { state })) => {
            (Verb::Update, format!("it is {state} in {url}"))
        }
        Some(Fact::Unknown(cause)) => {
            draft.warn(format!("what Rancher knows of the cluster is unknown: {cause}"));
            (if is_noted { Verb::Wait } else { Verb::Create }, format!("in {url}"))
        }
        None | Some(Fact::Absent | Fact::Present(Listing::Absent)) => {
            (Verb::Create, format!("in {url}"))
        }
    };
    let summary = Summary::new(verb, "rancher-cluster", &spec.name).with_detail(detail);
    draft.add(Action::Rancher(RancherAction::Register { via: via.clone() }), summary, noting);
}

/// After the machines, so that a server that is down keeps nothing running.
pub(crate) fn remove<Change>(spec: &Spec, record: &Record, draft: &mut Draft<Change>) {
    let Some(url) = known_server(spec, Some(record), draft) else { return };
    draft.next_stage();
    let summary = Summary::new(Verb::Delete, "rancher-cluster", &spec.name)
        .with_impact(Impact::Destructive)
        .with_detail(format!("in {url}"));
    draft.add(Action::Rancher(RancherAction::Remove), summary, []);
}
