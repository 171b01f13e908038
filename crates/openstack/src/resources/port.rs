//! Each machine's port and floating IP. They are made first, and outlast a server that is replaced.

use std::collections::BTreeSet;

use kubewright_cloud::crews::Berth;
use kubewright_cloud::fields::Fields as _;
use kubewright_plan::Refusal;
use kubewright_plan::flows::shows_pod_addresses;
use serde_json::{Value, json};

use super::firewall::groups_of;
use super::server::ADDRESS_KEY;
use crate::Listing;
use crate::lookups::pick;
use crate::part::Kind;
use crate::proposal::{Proposal, Stage};

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    let (listing, intent) = (proposal.listing, proposal.intent);
    for berth in proposal.berths {
        let name = berth.name.as_str();
        let has_address = listing.wants_address(berth);
        if berth.seat.is_some() && !intent.concerns(&berth.name) {
            proposal.wanted.insert(Kind::Port.named(name));
            proposal.wanted.extend(has_address.then(|| Kind::Address.named(name)));
            continue;
        }
        port(proposal, berth);
        if has_address {
            address(proposal, Stage::Machines, name, listing.id_of(&Kind::Port.named(name)));
        }
    }
}

fn port(proposal: &mut Proposal<'_>, berth: &Berth<'_>) {
    let (listing, part) = (proposal.listing, Kind::Port.named(berth.name.as_str()));
    let found = listing.find(&part).map_or(&Value::Null, |own| &own.fields);
    let mut address = json!({"subnet_id": proposal.site.subnet});
    // A node is known by its address, so a port that was deleted comes back with it.
    if let Some(server) = listing.find(&Kind::Server.named(&part.name))
        && let Some(known) = server.fields["metadata"].get(ADDRESS_KEY)
    {
        address["ip_address"] = known.clone();
    }
    let fixed = json!({"network_id": proposal.site.network, "fixed_ips": [address]});
    let mut kept =
        json!({"admin_state_up": true, "security_groups": groups(proposal, berth, found)});
    // A cloud may forbid setting it, so it is only set back.
    if found["port_security_enabled"] == false {
        kept["port_security_enabled"] = true.into();
    }
    // Others' pairs stay.
    if shows_pod_addresses(&listing.spec) && berth.seat.is_some() {
        let (pods, mut pairs) =
            (json!(listing.spec.network.pods), found.list("allowed_address_pairs").to_vec());
        if pairs.iter().all(|pair| pair["ip_address"] != pods) {
            pairs.push(json!({"ip_address": pods}));
            kept["allowed_address_pairs"] = pairs.into();
        }
    }
    proposal.ensure(Stage::Ports, &part, "", (fixed, kept));
}

fn groups<'a>(
    proposal: &mut Proposal<'a>,
    berth: &Berth<'_>,
    port: &'a Value,
) -> BTreeSet<&'a str> {
    let listing = proposal.listing;
    let ours = groups_of(berth.seat.as_ref()).into_iter().map(|name| Kind::Firewall.named(name));
    let mut ids: BTreeSet<_> = ours
        .filter(|part| proposal.wanted.contains(part))
        .map(|part| listing.id_of(&part))
        .collect();
    ids.extend(
        foreign_groups(listing, berth, port).into_iter().filter_map(|own| proposal.vet(own)),
    );
    ids
}

/// The ids of the user's groups, and of those in which a controller has put the port.
pub(crate) fn foreign_groups<'a>(
    listing: &'a Listing,
    berth: &Berth<'_>,
    port: &'a Value,
) -> Vec<Result<&'a str, Refusal>> {
    let named = berth.settings.security_groups.iter().flatten().filter(|_| !listing.is_offline);
    let named = named.map(|wanted| {
        pick("security group", wanted, listing.others(Kind::Firewall)).map(|own| own.text("id"))
    });
    let is_controllers = |id: &&str| listing.of_controllers.iter().any(|own| own.id == *id);
    named.chain(port.texts("security_groups").filter(is_controllers).map(Ok)).collect()
}

/// A floating IP for this port.
pub(crate) fn address(proposal: &mut Proposal<'_>, stage: Stage, name: &str, port: &str) {
    let external = proposal.vet(proposal.listing.external());
    let fields = (json!({"floating_network_id": external}), json!({"port_id": port}));
    proposal.ensure(stage, &Kind::Address.named(name), "", fields);
}
