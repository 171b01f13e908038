//! Security groups, from the table of flows.
//!
//! Each node has two. That of its seat holds the rules. `nodes` names all nodes as a source, and
//! alone carries the tag by which the cloud's controller finds a group for rules of its own.

mod rule;
mod survey;

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::{IpPermission, ResourceType, SecurityGroup};
use kubewright_cloud::crews::NODES;
use kubewright_cloud::openings::group_of;
use kubewright_node::Failure;
use kubewright_plan::Seat;
use kubewright_plan::flows::{Flow, Party, flows};

pub(crate) use self::rule::{Peer, Rule};
pub(crate) use self::survey::{Rules, planned_rules};
use super::{EVERYWHERE, tagged};
use crate::api::{Fault, Tolerant as _, read_all, send};
use crate::layout::Crew;
use crate::listing::{Census, filter};
use crate::part::{Kind, Part, Ref};
use crate::proposal::Proposal;
use crate::tags::{OWNED, Tags, tags_of};
use crate::{Aws, Listing};

#[derive(Default)]
pub(crate) struct Found(BTreeMap<String, SecurityGroup>);

impl Found {
    pub(crate) fn vpcs(&self) -> impl Iterator<Item = &str> {
        self.0.values().filter_map(SecurityGroup::vpc_id)
    }

    /// The change that takes away the group's rules that name groups, which could not go otherwise.
    pub(crate) fn unlinking(&self, id: &str) -> Option<super::Change> {
        let mut rules = Rule::all_of(self.0.get(id)?.ip_permissions());
        rules.retain(|rule, _| matches!(&rule.peer, Peer::Group(other) if other != id));
        (!rules.is_empty()).then(|| super::Change::Firewall(Change::Revoke(id.to_owned(), rules)))
    }
}

pub(crate) async fn list(census: &Census<'_>) -> Result<Found, Failure> {
    let (api, mut found) = (census.api, Found::default());
    let mut filters = vec![census.filter()];
    if census.wants_controllers() {
        filters.push(filter(&format!("tag:{}", census.names.controller_tag()), [OWNED]));
        filters.push(filter("tag:elbv2.k8s.aws/cluster", [census.names.for_controllers()]));
    }
    for filter in filters {
        let request = api.reads.ec2.describe_security_groups().filters(filter);
        for group in read_all!(api, "ec2:DescribeSecurityGroups", request)? {
            let (id, tags) = (group.group_id.clone().unwrap_or_default(), tags_of!(group.tags()));
            if found.0.contains_key(&id) {
                continue;
            }
            if census.is_of_controllers(&tags) {
                census.add(Kind::Firewall.named(group.group_name().unwrap_or(&id)), &id, tags);
            } else if !census.claims(Kind::Firewall, &id, tags) {
                continue;
            }
            found.0.insert(id, group);
        }
    }
    Ok(found)
}

/// Those of a crew's machines.
pub(crate) fn of_crew(crew: &Crew) -> Vec<Ref> {
    let ours = crew.seat.as_ref().map(|_| NODES).into_iter().chain([&*crew.name]);
    let users = crew.settings.security_groups.iter().flatten().cloned().map(Ref::Given);
    ours.map(|name| Kind::Firewall.named(name).into()).chain(users).collect()
}

/// An inbound rule whose source may not exist yet.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Opening {
    protocol: String,
    ports: (u16, u16),
    from: Ref,
}

impl Opening {
    fn rule(&self, from: String) -> Rule {
        let is_group = matches!(self.from, Ref::Ours(_));
        let peer = if is_group { Peer::Group(from) } else { Peer::Range(from) };
        let ports = (self.ports.0.into(), self.ports.1.into());
        Rule { protocol: self.protocol.clone(), ports: Some(ports), peer }
    }
}

/// Each group's openings, with the purpose of each.
fn openings(listing: &Listing) -> BTreeMap<String, BTreeMap<Opening, &'static str>> {
    let seats: Vec<_> = Seat::all_of(&listing.spec).map(|seat| seat.tag()).collect();
    let all = seats.iter().cloned().chain([NODES.to_owned()]);
    let mut groups: BTreeMap<_, _> = all.map(|name| (name, BTreeMap::new())).collect();
    for Flow { from, to, protocol, ports, purpose } in flows(&listing.spec) {
        let sources = match &from {
            Party::Range(range) => vec![Ref::Given(range.to_string())],
            // The addresses of a borrowed VPC's way out are not ours to know.
            Party::Egress if listing.settings().vpc.is_some() => Vec::new(),
            Party::Egress => listing
                .zones()
                .into_iter()
                .map(|zone| Ref::AddressOf(Kind::Address.named(zone)))
                .collect(),
            group => {
                group_of(group).map(|name| Kind::Firewall.named(name).into()).into_iter().collect()
            }
        };
        let targets =
            if to == Party::Nodes { seats.clone() } else { Vec::from_iter(group_of(&to)) };
        for target in targets {
            let opening = |from| (Opening { protocol: protocol.to_string(), ports, from }, purpose);
            groups.entry(target).or_default().extend(sources.iter().cloned().map(opening));
        }
    }
    groups
}

#[derive(Debug)]
pub enum Change {
    Create { part: Part, name: String, vpc: Ref, tags: Tags },
    Open(Part, Vec<(Opening, &'static str)>),
    Revoke(String, BTreeMap<Rule, String>),
    LetOut(String),
}

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    let (listing, wrap) = (proposal.listing, super::Change::Firewall);
    let groups = openings(listing);
    for name in groups.keys() {
        let (part, vpc) = (Kind::Firewall.named(name), listing.vpc());
        let tags = (name == NODES).then(|| (listing.names.controller_tag(), OWNED.to_owned()));
        proposal.ensure(&part, tags.into_iter().collect(), "", &[listing.vpc()], |tags| {
            wrap(Change::Create { part: part.clone(), name: listing.names.of(&part), vpc, tags })
        });
    }
    for (name, mut wanted) in groups {
        let part = Kind::Firewall.named(&name);
        let id = listing.ids.of(&part).unwrap_or_default();
        let group = listing.facts.firewalls.0.get(&id);
        let mut unwanted =
            Rule::all_of(group.map(SecurityGroup::ip_permissions).unwrap_or_default());
        wanted.retain(|opening, _| {
            listing
                .ids
                .get(&opening.from)
                .is_none_or(|from| unwanted.remove(&opening.rule(from)).is_none())
        });
        if !wanted.is_empty() {
            let needs: Vec<_> = wanted.keys().map(|opening| opening.from.clone()).collect();
            let purposes = Vec::from_iter(wanted.values().copied().collect::<BTreeSet<_>>());
            let open = Change::Open(part.clone(), wanted.into_iter().collect());
            proposal.mend(&part, format!("allow {}", purposes.join(", ")), &needs, wrap(open));
        }
        unwanted.retain(|rule, note| !is_left_alone(&name, rule, note));
        if !unwanted.is_empty() {
            let describe = |rule: &Rule| match listing.rule_id(&id, false, rule) {
                Some(id) => format!("{rule} ({id})"),
                None => rule.to_string(),
            };
            let rules: Vec<_> = unwanted.keys().map(describe).collect();
            let revoke = Change::Revoke(id.clone(), unwanted);
            proposal.curtail(&part, format!("close {}", rules.join(", ")), wrap(revoke));
        }
        if group.is_some_and(|group| {
            !Rule::all_of(group.ip_permissions_egress()).contains_key(&way_out())
        }) {
            proposal.mend(&part, "allow all outbound traffic", &[], wrap(Change::LetOut(id)));
        }
    }
}

/// Whether an inbound rule stays, though the file does not ask for it.
fn is_left_alone(group: &str, rule: &Rule, description: &str) -> bool {
    group == NODES && rule.is_of_a_controller(description)
}

/// Every new group has it.
fn way_out() -> Rule {
    Rule { protocol: "-1".to_owned(), ports: None, peer: Peer::Range(EVERYWHERE.to_owned()) }
}

impl Change {
    pub(super) async fn make(&self, aws: &Aws) -> Result<(), Failure> {
        let (api, ec2) = (&aws.api, &aws.api.writes.ec2);
        match self {
            Self::Create { part, name, vpc, tags } => {
                let request = (ec2.create_security_group().group_name(name).vpc_id(aws.id(vpc)?))
                    .description(format!("kubewright: {}", part.name))
                    .tag_specifications(tagged(ResourceType::SecurityGroup, tags));
                let made = send!(api, Repeatable, "ec2:CreateSecurityGroup", request);
                aws.created(part, made.map(|made| made.group_id))?;
            }
            Self::Open(part, openings) => {
                let permission = |(opening, purpose): &(Opening, &str)| {
                    Ok(opening.rule(aws.id(&opening.from)?).permission(Some(purpose)))
                };
                let permissions: Result<Vec<IpPermission>, Failure> =
                    openings.iter().map(permission).collect();
                let request =
                    ec2.authorize_security_group_ingress().group_id(aws.id(&part.clone().into())?);
                let request = request.set_ip_permissions(Some(permissions?));
                send!(api, Repeatable, "ec2:AuthorizeSecurityGroupIngress", request)
                    .unless_done()?;
            }
            Self::Revoke(id, rules) => {
                let permissions =
                    rules.iter().map(|(rule, note)| rule.permission(Some(note))).collect();
                let request = ec2.revoke_security_group_ingress().group_id(id);
                let request = request.set_ip_permissions(Some(permissions));
                send!(api, Removal, "ec2:RevokeSecurityGroupIngress", request).unless_missing()?;
            }
            Self::LetOut(id) => {
                let request = ec2.authorize_security_group_egress().group_id(id);
                let request = request.ip_permissions(way_out().permission(None));
                send!(api, Repeatable, "ec2:AuthorizeSecurityGroupEgress", request)
                    .unless_done()?;
            }
        }
        Ok(())
    }
}

pub(crate) async fn delete(aws: &Aws, id: &str) -> Result<(), Fault> {
    let request = aws.api.writes.ec2.delete_security_group().group_id(id);
    send!(aws.api, Removal, "ec2:DeleteSecurityGroup", request).map(drop)
}
