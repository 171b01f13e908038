//! A machine's user data: one fixed script with its settings, and the user's own cloud-init.

use kubewright_cloud::user_data::{pack, users_part};
use kubewright_node::depot::Enlistment;
use kubewright_node::{Digest, HttpProxy, Secret};
use kubewright_plan::Intent;
use kubewright_ssh::OwnKey;
use serde::Serialize;

use crate::Listing;
use crate::layout::Crew;

const SCRIPT: &str = include_str!("../scripts/boot.sh");
const USUAL_USER: &str = "ubuntu";
pub(crate) const MAX_BYTES: usize = 16_384;

/// All in it that a machine that runs can no longer be given.
#[derive(Serialize)]
pub(crate) struct Boot<'a> {
    user: &'a str,
    keys: Vec<String>,
    proxy: Option<HttpProxy>,
    cloud_init: Option<&'a str>,
}

impl Listing {
    /// The bastion has the usual image, whatever the nodes have.
    pub(crate) fn user_of(&self, is_bastion: bool) -> &str {
        self.spec.access.ssh.user.as_deref().filter(|_| !is_bastion).unwrap_or(USUAL_USER)
    }
}

impl<'a> Boot<'a> {
    pub(crate) fn of(listing: &'a Listing, intent: &'a Intent, crew: &Crew) -> Self {
        let seed = listing.record.as_ref().and_then(|record| record.ssh_seed.as_ref());
        let users = listing.spec.access.ssh.authorized_keys.iter().map(|key| key.trim().to_owned());
        let proxy = &crew.settings.proxy;
        let except = proxy.except.clone().unwrap_or_default();
        Self {
            user: listing.user_of(crew.seat.is_none()),
            keys: seed.map(|seed| OwnKey::new(seed).public()).into_iter().chain(users).collect(),
            proxy: proxy.url.clone().map(|url| HttpProxy { url: Secret::new(url), except }),
            cloud_init: crew.seat.as_ref().and_then(|seat| intent.cloud_init(seat)),
        }
    }

    fn script(&self, listing: &Listing, crew: &Crew, agent: Option<&Digest>) -> String {
        let (names, account) = (&listing.names, &listing.names.account);
        let enlistment = crew.seat.as_ref().map(|seat| Enlistment {
            cluster: names.id.clone(),
            seat: seat.tag(),
            bucket: names.bucket(),
            region: names.region.clone(),
            s3_endpoint: account.s3_endpoint.clone(),
            ec2_endpoint: account.ec2_endpoint.clone(),
            proxy: self.proxy.clone(),
        });
        let json = |value| serde_json::to_string(value).expect("it is plain data");
        let proxy = self.proxy.as_ref();
        let settings = [
            ("region", names.region.clone()),
            ("bucket_url", format!("{}/{}", account.s3_endpoint, names.bucket())),
            ("arn_prefix", names.instance_arn_prefix()),
            ("user", self.user.to_owned()),
            ("keys", self.keys.join("\n")),
            ("proxy", proxy.map(|proxy| proxy.url.expose().to_owned()).unwrap_or_default()),
            ("except", proxy.map(|proxy| proxy.except.join(",")).unwrap_or_default()),
            ("enlistment", enlistment.as_ref().map(json).unwrap_or_default()),
            ("agent_sum", agent.map(Digest::to_string).unwrap_or_default()),
        ];
        let quote = |value: &str| {
            shlex::try_quote(&value.replace('\0', "")).expect("it has no NUL").into_owned()
        };
        let lines = settings.map(|(name, value)| format!("{name}={}\n", quote(&value)));
        let (head, rest) = SCRIPT.split_at(SCRIPT.find("set -eu").expect("the script has it"));
        format!("{head}{}{rest}", lines.concat())
    }

    pub(crate) fn render(&self, listing: &Listing, intent: &Intent, crew: &Crew) -> Vec<u8> {
        let agent = intent.agents.get(&listing.cpu_of(crew)).filter(|_| crew.seat.is_some());
        let script = self.script(listing, crew, agent.map(|agent| &agent.digest));
        let ours = ("x-shellscript-per-boot", script.as_str());
        pack([ours].into_iter().chain(self.cloud_init.map(users_part)))
    }
}
