//! What is known of each host, from the cluster file, the state and the host itself.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use kubewright_node::{API_SERVER_PORT, Claim, ClusterId, Cpu, HostKind, NodeName, Role};
use kubewright_plan::{
    ApiEndpoint, Draft, Infrastructure, Intent, KnownHost, Machine, Platform, Record, Refusal,
    Roster, Seat,
};
use kubewright_spec::{NetworkPlugin, Spec};

use crate::facts::Facts;
use crate::{Change, Waivers, converge, preflight};

#[derive(Debug, Clone)]
pub struct Listing {
    pub(crate) cluster_name: String,
    pub(crate) id: Option<ClusterId>,
    /// In the file's order, and then those that only the state has.
    pub(crate) hosts: Vec<Host>,
    /// Of each host in that list.
    places: BTreeMap<NodeName, usize>,
    /// Of bastions that the state does not pin, or pins to another key, by endpoint.
    pub(crate) new_bastion_keys: BTreeMap<String, ShownKey>,
    pub(crate) waivers: Waivers,
    pub(crate) has_vxlan: bool,
    balancer: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Host {
    pub(crate) name: NodeName,
    pub(crate) seat: Seat,
    pub(crate) is_listed: bool,
    pub(crate) address: String,
    pub(crate) port: Option<u16>,
    pub(crate) user: Option<String>,
    /// `address`, after `~/.ssh/config`.
    pub(crate) resolved: String,
    pub(crate) stated_private_address: Option<Ipv4Addr>,
    pub(crate) recorded: Option<KnownHost>,
    pub(crate) contact: Contact,
}

#[derive(Debug, Clone)]
pub(crate) enum Contact {
    NotTried,
    Made {
        facts: Facts,
        key: ShownKey,
    },
    /// `may_pass` if nobody has to mend anything for the next try to work.
    Failed {
        refusal: Refusal,
        may_pass: bool,
    },
}

#[derive(Debug, Clone)]
pub(crate) struct ShownKey {
    pub(crate) text: String,
    pub(crate) fingerprint: String,
}

impl Listing {
    /// Before any host has been asked.
    pub fn new(spec: &Spec, record: Option<&Record>, waivers: Waivers) -> Self {
        let roster = Roster::of(spec);
        let mut recorded = record.map(|record| record.hosts.clone()).unwrap_or_default();
        let listed = roster.iter().filter_map(|(name, seat)| {
            let host = roster.host(name)?;
            Some(Host {
                name: name.clone(),
                seat: seat.clone(),
                is_listed: true,
                address: host.address.clone(),
                port: host.port,
                user: host.user.clone(),
                resolved: host.address.clone(),
                stated_private_address: host.private_address,
                recorded: recorded.remove(name),
                contact: Contact::NotTried,
            })
        });
        let mut hosts: Vec<_> = listed.collect();
        hosts.extend(recorded.into_iter().map(|(name, known)| Host::unlisted(name, known)));
        Self {
            cluster_name: spec.name.to_string(),
            id: record.map(|record| record.id.clone()),
            places: hosts.iter().map(|host| host.name.clone()).zip(0..).collect(),
            hosts,
            new_bastion_keys: BTreeMap::new(),
            waivers,
            has_vxlan: spec.network.plugin == NetworkPlugin::Vxlan,
            balancer: spec.access.api.endpoint.clone(),
        }
    }

    pub(crate) fn host(&self, name: &NodeName) -> Option<&Host> {
        self.hosts.get(*self.places.get(name)?)
    }

    pub(crate) fn is_ours(&self, claim: &Claim) -> bool {
        self.id.as_ref() == Some(&claim.cluster)
    }

    fn namesake_claims(&self) -> impl Iterator<Item = (&Host, &Claim)> {
        let listed = self.hosts.iter().filter(|host| host.is_listed);
        let claims = listed.filter_map(|host| Some((host, host.claim()?)));
        claims.filter(|(_, claim)| claim.cluster_name == self.cluster_name && !self.is_ours(claim))
    }

    /// It holds this cluster's claim, under its own name.
    pub(crate) fn is_claimed(&self, host: &Host) -> bool {
        host.claim().is_some_and(|claim| self.is_ours(claim) && claim.node == host.name)
    }
}

impl Host {
    fn unlisted(name: NodeName, known: KnownHost) -> Self {
        Self {
            name,
            seat: known.seat.clone(),
            is_listed: false,
            address: known.address.clone(),
            port: known.port,
            user: known.user.clone(),
            resolved: known.address.clone(),
            stated_private_address: Some(known.private_address),
            recorded: Some(known),
            contact: Contact::NotTried,
        }
    }

    pub(crate) fn facts(&self) -> Option<&Facts> {
        match &self.contact {
            Contact::Made { facts, .. } => Some(facts),
            Contact::NotTried | Contact::Failed { .. } => None,
        }
    }

    pub(crate) fn claim(&self) -> Option<&Claim> {
        self.facts()?.claim.as_ref()
    }

    /// The file's word, else an address that is known to be the machine's own.
    pub(crate) fn private_address(&self) -> Option<Ipv4Addr> {
        let recorded = self.recorded.as_ref().map(|known| known.private_address);
        let Some(facts) = self.facts() else { return self.stated_private_address.or(recorded) };
        let own = facts.addresses();
        let only = own.first().copied().filter(|_| own.len() == 1);
        let mut candidates = [recorded, self.resolved.parse().ok(), only].into_iter().flatten();
        self.stated_private_address.or_else(|| candidates.find(|address| own.contains(address)))
    }

    pub(crate) fn cpu(&self) -> Cpu {
        let recorded = self.recorded.as_ref().map(|known| known.cpu);
        self.facts().and_then(Facts::cpu).or(recorded).unwrap_or(Cpu::Amd64)
    }

    pub(crate) fn kind(&self) -> Option<HostKind> {
        self.facts().map(Facts::kind).or(self.recorded.as_ref().map(|known| known.kind))
    }
}

impl Infrastructure for Listing {
    type Change = Change;
    type Wanted = ();

    fn host_kind(&self) -> HostKind {
        self.hosts.iter().find_map(Host::kind).unwrap_or(HostKind::Machine)
    }

    fn platform(&self, node: &NodeName) -> Platform {
        let host = self.host(node);
        let glibc = host.and_then(Host::facts).and_then(Facts::glibc);
        Platform { cpu: host.map_or(Cpu::Amd64, Host::cpu), glibc }
    }

    fn unfit(&self) -> Vec<Refusal> {
        // A member that is down for a while does not hold up a plan, which then says so.
        let troubles = self.hosts.iter().filter_map(|host| match &host.contact {
            Contact::Failed { may_pass: true, .. } if host.recorded.is_some() => None,
            Contact::Failed { refusal, .. } => Some(refusal.clone()),
            Contact::NotTried | Contact::Made { .. } => None,
        });
        troubles.chain(preflight::findings(self)).collect()
    }

    fn unseen(&self) -> Vec<Refusal> {
        self.hosts.iter().filter_map(|host| converge::blocks_destroy(self, host)).collect()
    }

    fn machines(&self) -> BTreeMap<NodeName, Machine> {
        let machine = |host: &Host| {
            let known = host.recorded.as_ref();
            let is_unknown = known.is_some() && matches!(host.contact, Contact::Failed { .. });
            if !is_unknown && !self.is_claimed(host) {
                return None;
            }
            // The role that it was given counts, so that a change of role is seen.
            let seat = known.map_or(&host.seat, |known| &known.seat).clone();
            let address = host.private_address().or(known.map(|known| known.private_address))?;
            Some((host.name.clone(), Machine { seat, address, running: true }))
        };
        self.hosts.iter().filter_map(machine).collect()
    }

    fn namesakes(&self) -> Vec<String> {
        self.namesake_claims().map(|(host, _)| format!("host {}", host.name)).collect()
    }

    fn namesake_ids(&self) -> BTreeSet<ClusterId> {
        self.namesake_claims().map(|(_, claim)| claim.cluster.clone()).collect()
    }

    fn api(&self) -> Option<ApiEndpoint> {
        let mut control_planes: Vec<_> = self
            .hosts
            .iter()
            .filter(|host| host.is_listed && host.seat.role() == Role::ControlPlane)
            .collect();
        // By name, so that neither the file's order nor an outage changes a certificate.
        let first = control_planes.iter().min_by_key(|host| &host.name)?.resolved.clone();
        control_planes.sort_by_key(|host| host.facts().is_none());
        let (host, port) = self.balancer.as_ref().map_or((first, API_SERVER_PORT), |balancer| {
            let parts =
                balancer.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
            let (host, port) = parts.unwrap_or((balancer, API_SERVER_PORT));
            (host.to_lowercase(), port)
        });
        let control_planes =
            control_planes.iter().map(|host| (host.name.clone(), host.resolved.clone()));
        Some(ApiEndpoint {
            host,
            port,
            aliases: Vec::new(),
            is_balanced: self.balancer.is_some(),
            control_planes: control_planes.collect(),
        })
    }

    fn problems(&self) -> Vec<String> {
        // The trouble of a member shows as that of its node.
        let strangers = self.hosts.iter().filter(|host| host.recorded.is_none());
        let trouble = |host: &Host| match &host.contact {
            Contact::Failed { refusal, .. } => Some(refusal.to_string()),
            Contact::NotTried | Contact::Made { .. } => None,
        };
        strangers.filter_map(trouble).collect()
    }

    fn converge(&self, intent: &Intent, draft: &mut Draft<Change>) -> Option<()> {
        converge::converge(self, intent, draft);
        None
    }

    fn remove_machine(&self, node: &NodeName, draft: &mut Draft<Change>) {
        if let Some(host) = self.host(node) {
            converge::let_go(self, host, draft);
        }
    }

    fn dismantle(&self, draft: &mut Draft<Change>) {
        for host in &self.hosts {
            converge::let_go(self, host, draft);
        }
    }
}
