//! What a project holds: one call for each kind, whatever the number of nodes.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{try_join, try_join_all};
use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::{Names, Purpose};
use kubewright_node::{ClusterId, Failure};
use kubewright_plan::flows::Ways;
use kubewright_plan::{Record, Roster, Seat};
use kubewright_spec::{OpenstackProvider, Provider, Spec};
use serde_json::Value;

use crate::api::{Api, Fault, Service, Session, Tolerant as _};
use crate::controller;
use crate::layout::FIXED_PARTS;
use crate::lookups::Lookups;
use crate::part::{Kind, Part, Resource, mark_on, title};
use crate::resources::driver::Driver;
use crate::resources::firewall;
use crate::resources::launch::Boots;
use crate::resources::listener::{self, Listener};

const KINDS: [Kind; 12] = [
    Kind::Server,
    Kind::Network,
    Kind::Subnet,
    Kind::Router,
    Kind::Firewall,
    Kind::Port,
    Kind::Address,
    Kind::Balancer,
    Kind::ServerGroup,
    Kind::KeyPair,
    Kind::Credential,
    Kind::Volume,
];

pub struct Listing {
    pub(crate) spec: Spec,
    pub(crate) ways: Ways,
    /// The file's, with no spares.
    pub(crate) roster: Roster,
    pub(crate) record: Option<Record>,
    pub(crate) names: Names,
    pub(crate) session: Session,
    pub(crate) purpose: Purpose,
    pub(crate) authority: Option<Vec<u8>>,
    pub(crate) is_offline: bool,
    /// The cluster's. Where a lost reply has left twins, the first of them counts.
    resources: BTreeMap<Part, Vec<Resource>>,
    /// What the cluster's own controllers have made.
    pub(crate) of_controllers: Vec<Resource>,
    /// All else that the project can see.
    others: BTreeMap<Kind, Vec<Value>>,
    pub(crate) namesakes: BTreeMap<String, ClusterId>,
    /// By the id of their load balancer.
    pub(crate) listeners: BTreeMap<String, Vec<Listener>>,
    /// Other projects' security groups that our ports are in.
    pub(crate) shared_groups: Vec<Value>,
    pub(crate) lookups: Lookups,
    pub(crate) driver: Driver,
    pub(crate) boots: Boots,
}

pub(crate) fn settings(spec: &Spec) -> &OpenstackProvider {
    match &spec.provider {
        Provider::Openstack(settings) => settings,
        _ => unreachable!("the file names this provider"),
    }
}

impl Listing {
    fn empty(spec: &Spec, record: Option<&Record>, session: Session, purpose: Purpose) -> Self {
        let (resources, of_controllers, others, namesakes, listeners, lookups) = Default::default();
        Self {
            spec: spec.clone(),
            ways: Ways::of(spec),
            roster: Roster::of(spec),
            record: record.cloned(),
            names: Names::new(spec, record),
            session,
            purpose,
            authority: None,
            is_offline: false,
            resources,
            of_controllers,
            others,
            namesakes,
            listeners,
            shared_groups: Vec::new(),
            lookups,
            driver: Driver::Default,
            boots: Boots::default(),
        }
    }

    pub(crate) fn offline(spec: &Spec) -> Self {
        Self { is_offline: true, ..Self::empty(spec, None, Session::offline(), Purpose::default()) }
    }

    pub(crate) async fn take(
        api: &Api,
        spec: &Spec,
        record: Option<&Record>,
        purpose: Purpose,
    ) -> Result<Self, Fault> {
        let mut listing = Self::empty(spec, record, api.session().await?, purpose);
        listing.authority.clone_from(&api.authority);
        if listing.moved().is_some() {
            return Ok(listing);
        }
        let lists = try_join_all(KINDS.map(|kind| listing.list(api, kind)));
        let (lists, lookups) = try_join(lists, Lookups::take(api, &listing)).await?;
        listing.lookups = lookups;
        let wanted = listing.wanted_names();
        for (kind, items) in KINDS.into_iter().zip(lists) {
            for fields in items {
                listing.sort_in(kind, fields, &wanted);
            }
        }
        for twins in listing.resources.values_mut() {
            twins.sort_by_cached_key(precedence);
        }
        listing.check_for_hidden_servers(api).await?;
        if !listing.is_for_destroy() {
            listing.driver = Driver::choose(api, &listing).await?;
            listing.listeners = listener::list(api, &listing).await?;
            listing.shared_groups = firewall::list_shared(api, &listing).await?;
        }
        Ok(listing)
    }

    async fn list(&self, api: &Api, kind: Kind) -> Result<Vec<Value>, Fault> {
        let terms = kind.terms();
        let (all, key) = (terms.service.get(terms.path), format!("{}s", terms.key));
        let request = match kind {
            _ if !self.session.has(terms.service) => return Ok(Vec::new()),
            Kind::Volume if !self.is_for_destroy() => return Ok(Vec::new()),
            Kind::Server | Kind::Volume => terms.service.get(&format!("{}/detail", terms.path)),
            // A borrowed network and the external one may belong to another project.
            Kind::Network | Kind::Subnet | Kind::ServerGroup => all,
            Kind::KeyPair => {
                let wrapped = api.list(all, &key).await?;
                return Ok(wrapped.into_iter().map(|mut own| own[terms.key].take()).collect());
            }
            Kind::Credential => {
                let request = Service::Identity.get(&self.credentials_path());
                // A cloud may forbid them, and then holds none.
                return Ok(api.list(request, &key).await.unless(&[403, 404])?.unwrap_or_default());
            }
            // An administrator would be shown those of every project.
            _ => all.with("project_id", &self.session.project),
        };
        api.list(request, &key).await
    }

    /// Nova leaves out the servers of a cell that is down, and they would pass for lost.
    async fn check_for_hidden_servers(&self, api: &Api) -> Result<(), Fault> {
        let listed: BTreeSet<_> = self.anybodys(Kind::Server).map(|own| own.text("id")).collect();
        let holders = self.all(Kind::Port).map(|own| own.fields.text("device_id"));
        for id in holders.filter(|id| !id.is_empty() && !listed.contains(id)) {
            if api
                .call(&Service::Compute.get(&format!("servers/{id}")))
                .await
                .unless(&[404])?
                .is_some_and(|found| !has_ended(&found["server"]))
            {
                let failure = Failure::transient(format!(
                    "Nova does not list the server {id}, which has one of our ports"
                ));
                return Err(failure.with_hint("try again later; if you have deleted it, run `openstack server delete --force`").into());
            }
        }
        Ok(())
    }

    pub(crate) fn credentials_path(&self) -> String {
        format!("users/{}/{}", self.session.user, Kind::Credential.terms().path)
    }

    fn wanted_names(&self) -> BTreeSet<String> {
        let nodes = self.roster.names().map(ToString::to_string);
        let seats = Seat::all_of(&self.spec).map(|seat| seat.tag());
        FIXED_PARTS.map(str::to_owned).into_iter().chain(seats).chain(nodes).collect()
    }

    fn sort_in(&mut self, kind: Kind, fields: Value, wanted: &BTreeSet<String>) {
        if has_ended(&fields) {
            return;
        }
        let (names, has_id) = (&self.names, self.record.is_some());
        let name = match mark_on(&fields).filter(|_| kind != Kind::Volume) {
            Some(mark) if mark.id == names.id.as_str() => Some(mark.part),
            // A user's credentials and a shared network may be another project's.
            Some(mark) if mark.cluster == names.cluster && self.is_in_project(&fields) => {
                let title = format!("{} {}", kind.terms().label, title(&fields));
                self.namesakes.insert(title, ClusterId::new(mark.id));
                None
            }
            // Some kinds have no description, and anybody may have edited one.
            None if has_id && !matches!(kind, Kind::Server | Kind::Volume) => {
                fields.text("name").strip_prefix(&names.of("")).filter(|own| wanted.contains(*own))
            }
            _ => None,
        };
        if let Some(name) = name {
            let part = kind.named(name);
            self.resources.entry(part.clone()).or_default().push(Resource::new(part, fields));
        } else if has_id && controller::has_made(names, kind, &fields) {
            let known = ["name", "floating_ip_address", "id"].map(|key| fields.text(key));
            let part =
                kind.named(known.into_iter().find(|text| !text.is_empty()).unwrap_or_default());
            self.of_controllers.push(Resource::new(part, fields));
        } else {
            self.others.entry(kind).or_default().push(fields);
        }
    }

    fn is_in_project(&self, fields: &Value) -> bool {
        ["", &self.session.project].contains(&fields.text("project_id"))
    }

    pub(crate) fn settings(&self) -> &OpenstackProvider {
        settings(&self.spec)
    }

    pub(crate) fn is_for_destroy(&self) -> bool {
        matches!(self.purpose, Purpose::Destroy { .. })
    }

    /// Where the state says the cluster is, if these credentials lead elsewhere.
    pub(crate) fn moved(&self) -> Option<&str> {
        self.record.as_ref()?.account.as_deref().filter(|pinned| *pinned != self.session.place())
    }

    pub(crate) fn find(&self, part: &Part) -> Option<&Resource> {
        self.resources.get(part)?.first()
    }

    /// Empty until it exists.
    pub(crate) fn id_of(&self, part: &Part) -> &str {
        self.find(part).map_or("", |own| &own.id)
    }

    fn with_twins(&self, kind: Kind) -> impl Iterator<Item = &[Resource]> {
        let from_kind = self.resources.range(kind.named("")..);
        from_kind.take_while(move |(part, _)| part.kind == kind).map(|(_, twins)| twins.as_slice())
    }

    /// Twins apart.
    pub(crate) fn all(&self, kind: Kind) -> impl Iterator<Item = &Resource> {
        self.with_twins(kind).filter_map(<[Resource]>::first)
    }

    /// Ours first, and then the controllers' and others'.
    pub(crate) fn anybodys(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        let made = self.of_controllers.iter().filter(move |own| own.part.kind == kind);
        self.with_twins(kind).flatten().chain(made).map(|own| &own.fields).chain(self.others(kind))
    }

    pub(crate) fn everything(&self) -> impl Iterator<Item = &Resource> {
        self.resources.values().flatten()
    }

    pub(crate) fn others(&self, kind: Kind) -> impl Iterator<Item = &Value> + Clone {
        self.others.get(&kind).into_iter().flatten()
    }
}

/// The twin that is in use comes first, and then the oldest.
fn precedence(twin: &Resource) -> (bool, String, String) {
    let fields = &twin.fields;
    let is_used = ["device_id", "port_id", "OS-SRV-USG:launched_at"]
        .iter()
        .any(|key| !fields.text(key).is_empty())
        || ["subnets", "listeners", "members"].iter().any(|key| !fields.list(key).is_empty());
    (!is_used, [fields.text("created_at"), fields.text("created")].concat(), twin.id.clone())
}

/// Nova lists a server for a moment after it has deleted it.
fn has_ended(fields: &Value) -> bool {
    fields["status"] == "DELETED" || fields["provisioning_status"] == "DELETED"
}

#[cfg(test)]
mod tests;
