//! A server boots with a host key that we derive, so it is known before first contact. Pods can read
//! that key in the user data, so the server then makes its own, which its metadata keeps.

use std::collections::BTreeMap;
use std::time::Duration;

use kubewright_cloud::{Station, wait};
use kubewright_engine::ChangeContext;
use kubewright_node::{Failure, NodeName, SshSeed};
use kubewright_plan::{Draft, Intent, Record, Summary, Verb};
use kubewright_spec::SshRoute;
use kubewright_ssh::{HostKey, OwnKey};
use serde_json::json;
use sha2::{Digest as _, Sha256};

use crate::api::Service;
use crate::layout::{berths, seat_of};
use crate::resources::server::Server;
use crate::{Change, Listing, Openstack};

/// Holds the nonce of the first key, for as long as a server may show that one.
pub(crate) const FIRST_KEY: &str = "kubewright.first-key";
const OWN_KEY: &str = "kubewright.host-key";
const SCRIPT: &str = include_str!("../scripts/host-key.sh");
const BOOT_PATIENCE: Duration = Duration::from_mins(15);
const RELOAD_PATIENCE: Duration = Duration::from_mins(2);

pub(crate) fn seed_of(record: &Record) -> Result<&SshSeed, Failure> {
    record.ssh_seed.as_ref().ok_or_else(|| Failure::permanent("the state is not open"))
}

/// A secret that follows from the cluster's own, and so needs no place in the state.
pub(crate) fn derived(seed: &SshSeed, purpose: &str) -> [u8; 32] {
    Sha256::new().chain_update(purpose).chain_update([0]).chain_update(seed.0).finalize().into()
}

pub(crate) fn nonce() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

pub(crate) fn first_key(seed: &SshSeed, nonce: &str) -> OwnKey {
    OwnKey::new(&SshSeed(derived(seed, &format!("first host key {nonce}"))))
}

#[derive(Debug)]
pub struct Greeting {
    name: NodeName,
    server: String,
    nonce: String,
    /// An earlier run has noted it, and may have put it in place.
    own_key: Option<String>,
}

impl Listing {
    fn host_key(&self, server: Server<'_>) -> Result<String, Failure> {
        let seed = self.record.as_ref().and_then(|record| record.ssh_seed.as_ref());
        match (seed.filter(|_| server.is_blank()), server.note(OWN_KEY)) {
            (Some(seed), _) => Ok(first_key(seed, server.note(FIRST_KEY)).public()),
            (None, "") => Err(Failure::permanent(format!(
                "the metadata of {} has lost `{OWN_KEY}`; set it to the server's Ed25519 host key",
                server.name()
            ))),
            (None, key) => Ok(key.to_owned()),
        }
    }

    pub(crate) fn stations(&self) -> BTreeMap<NodeName, Station> {
        let stations = self.servers().filter_map(|server| {
            let station = Station {
                seat: seat_of(server.name()),
                address: self.address_of(server)?,
                public_address: self.public_address(server.name()).map(str::to_owned),
                user: self.user().to_owned(),
                host_key: self.host_key(server),
                is_up: server.may_run(),
            };
            Some((NodeName::new(server.name()), station))
        });
        stations.collect()
    }

    /// Jump hosts first, so that no other machine's greeting is cut off.
    pub(crate) fn propose_greetings(&self, intent: &Intent, draft: &mut Draft<Change>) {
        let (crews, mut jumps) = (self.crews(), Vec::new());
        for berth in berths(&crews, intent) {
            let server = self.server(berth.name.as_str());
            let is_new = server.is_none_or(Server::is_blank)
                || self.reason_to_clear(intent, &berth).is_some();
            if !is_new || (berth.seat.is_some() && !intent.concerns(&berth.name)) {
                continue;
            }
            let note = |key| server.map_or("", |server| server.note(key)).to_owned();
            let greeting = Greeting {
                name: berth.name.clone(),
                server: server.map(|server| server.0.id.clone()).unwrap_or_default(),
                nonce: note(FIRST_KEY),
                own_key: Some(note(OWN_KEY)).filter(|key| !key.is_empty()),
            };
            let summary = Summary::new(Verb::Create, "host-key", &berth.name)
                .with_detail("made on the machine, once it has booted");
            let is_jump = berth.seat.as_ref().is_none_or(|seat| {
                seat.pool().is_none() && self.ways.ssh == SshRoute::ControlPlane
            });
            let after = if is_jump { Vec::new() } else { jumps.clone() };
            let step = draft.change(Change::Greet(greeting), summary, after);
            jumps.extend(is_jump.then_some(step));
        }
        draft.next_stage();
    }
}

impl Openstack {
    /// The new key is noted before it is in place, so a run that is killed locks nobody out.
    pub(crate) async fn greet(
        &self,
        greeting: &Greeting,
        context: ChangeContext<'_>,
    ) -> Result<(), Failure> {
        let Greeting { name, server, nonce, own_key } = greeting;
        let first = first_key(seed_of(context.record)?, nonce).public();
        let keys: Vec<_> = [&first].into_iter().chain(own_key).collect();
        let made = self.run_script(name, &keys, "make", BOOT_PATIENCE, context).await?;
        let made: HostKey = made.lines().last().unwrap_or_default().parse().map_err(|error| {
            Failure::permanent(format!("{name} made no usable host key: {error}"))
        })?;
        let (own, path) = (made.to_string(), format!("servers/{server}/metadata"));
        let note =
            Service::Compute.put(&format!("{path}/{OWN_KEY}"), json!({"meta": {OWN_KEY: own}}));
        self.api.call(&note).await?;
        self.run_script(name, &[&first, &own], "use", RELOAD_PATIENCE, context).await?;
        self.run_script(name, &[&own], "answer", RELOAD_PATIENCE, context).await?;
        self.api.call(&Service::Compute.delete(&format!("{path}/{FIRST_KEY}"))).await?;
        Ok(())
    }

    /// A machine that boots refuses in many ways, and may restart, so every failure is waited out.
    async fn run_script(
        &self,
        name: &NodeName,
        keys: &[&String],
        task: &str,
        patience: Duration,
        context: ChangeContext<'_>,
    ) -> Result<String, Failure> {
        let (command, mut said) = (["sh", "-c", SCRIPT, "host-key", task], String::new());
        let attempt = async || {
            let mut cause = String::new();
            for key in keys.iter().rev() {
                self.reach.expect_host_key(name, key);
                let run = tokio::time::timeout(
                    patience,
                    self.reach.exec(name, &command, tokio::io::empty()),
                );
                cause = match context.stop.run_until_cancelled(run).await {
                    Some(Ok(Ok(output))) if output.status == 0 => {
                        said = String::from_utf8_lossy(&output.stdout).into_owned();
                        return Ok(None);
                    }
                    Some(Ok(Ok(output))) => {
                        String::from_utf8_lossy(&output.stderr).trim().to_owned()
                    }
                    Some(Ok(Err(failure))) => failure.cause,
                    Some(Err(_)) | None => "cloud-init has not ended".to_owned(),
                };
            }
            Ok(Some(format!("SSH: {cause}")))
        };
        wait(context, patience, attempt).await.map_err(|failure| {
            failure.with_hint("check `access.ssh.from`, and that the image has cloud-init; `openstack console log show` tells how it booted")
        })?;
        Ok(said)
    }
}
