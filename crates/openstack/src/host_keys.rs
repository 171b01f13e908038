//! The way to each server, whose metadata keeps its host key.

use std::collections::BTreeMap;

use kubewright_cloud::Station;
use kubewright_cloud::crews::{berths, crews, seat_of};
use kubewright_cloud::first_contact::{
    FIRST_KEY, Greeting, Notes, OWN_KEY, USER_KEY, propose_greetings,
};
use kubewright_engine::ChangeContext;
use kubewright_node::{Failure, NodeName};
use kubewright_plan::{Draft, Intent};
use serde_json::json;

use crate::api::Service;
use crate::resources::server::Server;
use crate::{Change, Listing, Openstack};

fn notes(server: Server<'_>) -> Notes {
    Notes::of(&server.0.id, |key| server.note(key))
}

impl Listing {
    pub(crate) fn stations(&self) -> BTreeMap<NodeName, Station> {
        let stations = self.servers().filter_map(|server| {
            let station = Station {
                seat: seat_of(server.name()),
                address: self.address_of(server)?,
                public_address: self.public_address(server.name()).map(str::to_owned),
                user: Some(server.note(USER_KEY))
                    .filter(|own| !own.is_empty())
                    .unwrap_or(self.user())
                    .to_owned(),
                host_key: notes(server).host_key(self.record.as_ref()),
                is_up: server.may_run(),
                is_oven: false,
            };
            Some((NodeName::new(server.name()), station))
        });
        stations.collect()
    }

    pub(crate) fn propose_greetings(&self, intent: &Intent, draft: &mut Draft<Change>) {
        let crews = crews(&self.spec);
        let berths = berths(&crews, &intent.roster);
        let new = berths.iter().filter_map(|berth| {
            let server = self.server(berth.name.as_str());
            let is_new = server.is_none_or(Server::is_blank)
                || self.reason_to_clear(intent, berth).is_some();
            is_new.then(|| (berth, server.map(notes).unwrap_or_default()))
        });
        propose_greetings(intent, new, Change::Greet, draft);
    }
}

impl Openstack {
    pub(crate) async fn greet(
        &self,
        greeting: &Greeting,
        context: ChangeContext<'_>,
    ) -> Result<(), Failure> {
        let path = format!("servers/{}/metadata", greeting.machine());
        let note = async |key: &str| {
            let note =
                Service::Compute.put(&format!("{path}/{OWN_KEY}"), json!({"meta": {OWN_KEY: key}}));
            Ok(self.api.call(&note).await.map(drop)?)
        };
        self.reach.greet(greeting, note, context).await?;
        self.api.call(&Service::Compute.delete(&format!("{path}/{FIRST_KEY}"))).await?;
        Ok(())
    }
}
