//! What SSH needs of each machine. Its host key is the one that it alone could put in the bucket.

use std::collections::BTreeMap;

use kubewright_cloud::Station;
use kubewright_node::{Failure, NodeName};

use crate::Listing;

impl Listing {
    pub(crate) fn stations(&self) -> BTreeMap<NodeName, Station> {
        let keys = self.facts.bucket.as_ref().map(|bucket| &bucket.stock.host_keys);
        let nodes = self.instances().filter(|(_, own)| own.seat().is_some());
        let stations = nodes.chain(self.bastion()).filter_map(|(id, own)| {
            let name = NodeName::new(id);
            let unknown = || {
                let cause = format!("{id} has not put its host key in the cluster's bucket");
                Failure::outcome_unknown(cause)
            };
            let station = Station {
                is_oven: false,
                seat: own.seat(),
                address: own.address?,
                public_address: own.public_address.clone(),
                user: self.user_of(own.seat().is_none()).to_owned(),
                host_key: keys.and_then(|keys| keys.get(&name)).cloned().ok_or_else(unknown),
                is_up: own.is_up(),
            };
            Some((name, station))
        });
        stations.collect()
    }
}
