//! The way to each VM, whose tags keep its host key, and the steps that need that way.

use std::collections::BTreeMap;

use kubewright_cloud::Station;
use kubewright_cloud::baking::{SEAL_KEY, is_oven};
use kubewright_cloud::crews::{Berth, seat_of};
use kubewright_cloud::first_contact::{
    FIRST_KEY, Greeting, Notes, OWN_KEY, USER_KEY, propose_greetings,
};
use kubewright_engine::ChangeContext;
use kubewright_node::{Failure, NodeName};
use kubewright_plan::{Draft, Verb};

use crate::part::Kind;
use crate::proposal::{Proposal, Stage};
use crate::resources::tags;
use crate::resources::vm::Vm;
use crate::{Change, Listing, Outscale};

fn notes(vm: Vm<'_>) -> Notes {
    Notes::of(&vm.0.id, |key| vm.0.tag(key))
}

impl Listing {
    pub(crate) fn stations(&self) -> BTreeMap<NodeName, Station> {
        let stations = self.vms().filter_map(|vm| {
            let station = Station {
                seat: seat_of(vm.name()),
                address: vm.address()?,
                public_address: Some(vm.0.text("PublicIp").to_owned())
                    .filter(|own| !own.is_empty()),
                user: vm.0.tags.get(USER_KEY).map_or(self.user(), String::as_str).to_owned(),
                host_key: notes(vm).host_key(self.record.as_ref()),
                is_up: vm.runs(),
                is_oven: is_oven(vm.name()),
            };
            Some((NodeName::new(vm.name()), station))
        });
        stations.collect()
    }
}

impl Proposal<'_> {
    /// Images come first, through the bastion if there is one.
    pub(crate) fn write_contacts_to(mut self, draft: &mut Draft<Change>) {
        let (listing, intent, berths) = (self.listing, self.intent, self.berths);
        let greet = |is_chosen: &dyn Fn(&Berth<'_>) -> bool, draft: &mut Draft<Change>| {
            let machines = berths
                .iter()
                .filter(|own| is_chosen(own))
                .map(|own| (own, listing.staying(intent, own)));
            let new = machines.filter(|(_, vm)| vm.is_none_or(Vm::is_blank));
            propose_greetings(
                intent,
                new.map(|(own, vm)| (own, vm.map(notes).unwrap_or_default())),
                Change::Greet,
                draft,
            );
        };
        if self.jobs.is_empty() {
            return greet(&|_| true, draft);
        }
        self.steps.write_to(draft, |stage| [Stage::Ovens, Stage::OvenWiring].contains(stage));
        greet(&|own| own.seat.is_none() && !is_oven(own.name.as_str()), draft);
        greet(&|own| is_oven(own.name.as_str()), draft);
        self.write_baking_to(draft);
        self.steps.write_to(draft, |stage| *stage == Stage::Baked);
        greet(&|own| own.seat.is_some(), draft);
    }

    fn write_baking_to(&mut self, draft: &mut Draft<Change>) {
        let mut filled = BTreeMap::new();
        for job in self.jobs {
            let oven = self.listing.staying(self.intent, &job.berth());
            if oven.is_none_or(|own| !own.0.tags.contains_key(SEAL_KEY)) {
                filled.insert(
                    &job.bake.name,
                    job.bake.propose(self.intent, oven.and_then(Vm::address), draft),
                );
            }
        }
        for job in self.jobs {
            let (name, base) = (job.bake.name.to_string(), &job.bake.base.id);
            let summary = Kind::Image
                .named(&name)
                .summary(Verb::Create, format!("from {base}; its machine is then deleted"));
            draft.change(Change::Capture(name), summary, filled.get(&job.bake.name).copied());
        }
        draft.next_stage();
    }
}

impl Outscale {
    pub(crate) async fn greet(
        &self,
        greeting: &Greeting,
        context: ChangeContext<'_>,
    ) -> Result<(), Failure> {
        let (id, one) =
            (greeting.machine(), |key: &str, value: &str| [(key.into(), value.into())].into());
        let note = async |key: &str| {
            Ok(self.api.call(&tags::setting(Kind::Vm, id, &one(OWN_KEY, key))).await.map(drop)?)
        };
        self.reach.greet(greeting, note, context).await?;
        self.api.call(&tags::removal(Kind::Vm, id, &one(FIRST_KEY, greeting.nonce()))).await?;
        Ok(())
    }
}
