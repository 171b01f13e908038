//! The plan of `destroy`.

use kubewright_spec::Spec;

use crate::{
    Action, Draft, Formation, Impact, Infrastructure, Plan, Record, Refusal, Summary, Verb,
};

/// It needs only what the provider lists, so broken nodes or files cannot keep a cluster alive.
pub fn plan_destroy<I: Infrastructure>(
    spec: &Spec,
    record: Option<&Record>,
    infrastructure: &I,
) -> Plan<I::Change> {
    let mut draft = Draft::new();
    if spec.protect {
        draft.refuse(Refusal::Protected);
    }
    for refusal in infrastructure.unseen() {
        draft.refuse(refusal);
    }
    let namesakes = infrastructure.namesakes();
    let Some(record) = record else {
        if !namesakes.is_empty() {
            draft.refuse(Refusal::StateMissing(namesakes));
        }
        return draft.plan;
    };
    let provider = spec.provider.kind().to_string();
    if provider != record.provider {
        // This provider lists nothing, and the state would go while the cluster runs on.
        draft.refuse(Refusal::ProviderChanged {
            created: record.provider.clone(),
            wanted: provider,
        });
    }
    if !namesakes.is_empty() {
        draft.warn(format!("another cluster of the same name keeps {}", namesakes.join(", ")));
    }

    if record.formation != Formation::Destroying {
        let summary = Summary::new(Verb::Update, "state", &record.name)
            .with_detail("note that destroying has begun");
        draft.gate = Some(draft.add(Action::RecordDestroying, summary, []));
    }
    infrastructure.dismantle(&mut draft);
    crate::rancher::remove(spec, record, &mut draft);
    // A stage of its own: the state goes only after a new listing has shown that nothing is left.
    draft.next_stage();
    let summary =
        Summary::new(Verb::Delete, "identity", &record.name).with_impact(Impact::Destructive);
    draft.add(Action::EraseState, summary, []);
    draft.plan
}
