//! The cloud's controller in the cluster: its credential, its settings, and what it makes.

use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::first_contact::{derived, seed_of};
use kubewright_cloud::{Names, refusal};
use kubewright_node::{Failure, File};
use kubewright_plan::{Draft, Intent, Memo, Record, Summary, Verb};
use kubewright_presets::Kind as Preset;
use serde_json::{Value, json};

use crate::api::{Request, Service};
use crate::layout::CONTROLLER;
use crate::part::Kind;
use crate::proposal::{Proposal, Stage};
use crate::{Change, Listing};

const SETTINGS_PATH: &str = "/etc/kubernetes/cloud.conf";
const AUTHORITY_PATH: &str = "/etc/kubernetes/cloud-ca.pem";
const STRONG_ROLES: [&str; 2] = ["admin", "manager"];

/// By the marks that cloud-provider-openstack and its Cinder driver leave.
pub(crate) fn has_made(names: &Names, kind: Kind, fields: &Value) -> bool {
    let (cluster, description) = (names.for_controllers(), fields.text("description"));
    match kind {
        Kind::Balancer => fields.text("name").starts_with(&format!("kube_service_{cluster}_")),
        Kind::Address => description.ends_with(&format!(" from cluster {cluster}")),
        Kind::Firewall => description.ends_with(&format!(" in cluster {cluster}")),
        Kind::Volume => fields["metadata"]["cinder.csi.openstack.org/cluster"] == cluster,
        _ => false,
    }
}

fn secret(record: &Record) -> Result<String, Failure> {
    Ok(hex::encode(derived(seed_of(record)?, "application credential")))
}

impl Listing {
    fn makes_credential(&self, intent: &Intent) -> bool {
        intent.controller_login.is_none()
            && (Preset::CloudController.is_on(&self.spec) || Preset::Storage.is_on(&self.spec))
    }

    /// The user who made the credential, if that is not this one.
    pub(crate) fn other_holder(&self) -> Option<&str> {
        self.record.as_ref()?.credential_holder.as_deref().filter(|user| *user != self.session.user)
    }

    /// The state learns whose it is before it is made.
    pub(crate) fn note_holder(&self, intent: &Intent, draft: &mut Draft<Change>) {
        let noted = self.record.as_ref().is_some_and(|record| record.credential_holder.is_some());
        let (holder, detail) = match (self.makes_credential(intent), noted) {
            (true, false) => {
                (Some(self.session.user.clone()), "note who holds the controller's credential")
            }
            (false, true) => (None, "note that the controller has no credential of ours"),
            _ => return,
        };
        if holder.is_none()
            && let Some(left) = self.credential_left()
        {
            draft.warn(format!("this leaves {left}"));
        }
        let summary = Summary::new(Verb::Update, "state", &self.names.cluster).with_detail(detail);
        draft.remember(Memo::CredentialHolder(holder), summary, []);
    }

    /// The credential, if this login cannot delete it.
    pub(crate) fn credential_left(&self) -> Option<String> {
        let is_there = self.find(&Kind::Credential.named(CONTROLLER)).is_some();
        let user = self
            .other_holder()
            .or((is_there && self.session.is_restricted).then_some(&self.session.user))?;
        let name = self.names.of(CONTROLLER);
        Some(format!(
            "the application credential {name}, which only the user {user} can delete, with a login that is not restricted"
        ))
    }

    pub(crate) fn settings_files(&self, intent: &Intent) -> Vec<File> {
        let ours = || {
            let record = self.record.as_ref().filter(|_| self.makes_credential(intent))?;
            let user =
                record.credential_holder.clone().unwrap_or_else(|| self.session.user.clone());
            let name = ("application-credential-name", self.names.of(CONTROLLER));
            Some((vec![name, ("user-id", user)], secret(record).ok()?))
        };
        let given = intent.controller_login.as_ref().map(|login| {
            (
                vec![("application-credential-id", login.username.clone())],
                login.password.expose().to_owned(),
            )
        });
        let Some((mut global, secret)) = given.or_else(ours) else { return Vec::new() };
        global.extend([
            ("application-credential-secret", secret),
            ("auth-url", self.session.public_identity.clone()),
            ("region", self.session.region.clone()),
        ]);
        global.extend(self.authority.as_ref().map(|_| ("ca-file", AUTHORITY_PATH.to_owned())));
        let subnet = self.site().ok().map(|site| ("subnet-id", site.subnet.to_owned()));
        let external = self.external().ok().map(|id| ("floating-network-id", id.to_owned()));
        let balancers = [
            ("enabled", self.has_octavia().to_string()),
            ("manage-security-groups", true.to_string()),
        ];
        let balancers: Vec<_> = balancers.into_iter().chain(subnet).chain(external).collect();
        let text = [section("Global", &global), section("LoadBalancer", &balancers)].join("\n");
        let authority =
            self.authority.as_ref().map(|pem| File::new(AUTHORITY_PATH.into(), 0o644, pem));
        [File::new(SETTINGS_PATH.into(), 0o600, text.as_bytes())]
            .into_iter()
            .chain(authority)
            .collect()
    }
}

fn section(name: &str, entries: &[(&str, String)]) -> String {
    let line = |(key, value): &(&str, String)| {
        format!(
            "{key} = \"{}\"\n",
            value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
        )
    };
    format!("[{name}]\n{}", entries.iter().map(line).collect::<String>())
}

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    let (listing, part) = (proposal.listing, Kind::Credential.named(CONTROLLER));
    if !listing.makes_credential(proposal.intent)
        || proposal.want(&part).is_some()
        || listing.other_holder().is_some()
    {
        return;
    }
    if listing.session.is_restricted {
        proposal.refusals.push(refusal(
            "a restricted application credential cannot make another for the cloud's controller",
            "give one in `addons.cloudController.credentials`, or set both `addons.cloudController` and `addons.storage` to `false`",
        ));
    }
    proposal.create(
        Stage::Base,
        &part,
        "restricted, for the cloud's controller",
        Change::Credential,
    );
}

pub(crate) fn creation(listing: &Listing, record: &Record) -> Result<Request, Failure> {
    let roles = listing.session.roles.iter().filter(|role| !STRONG_ROLES.contains(&role.as_str()));
    let fields = json!({
        "name": listing.names.of(CONTROLLER),
        "description": listing.names.mark(CONTROLLER),
        "secret": secret(record)?,
        "unrestricted": false,
        "roles": roles.map(|name| json!({"name": name})).collect::<Vec<_>>(),
    });
    Ok(Service::Identity
        .post(&listing.credentials_path(), json!({"application_credential": fields})))
}
