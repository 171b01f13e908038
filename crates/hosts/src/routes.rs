//! The way to each host.

use std::path::PathBuf;

use kubewright_hooks::{Directory, Login, Node};
use kubewright_node::Failure;
use kubewright_plan::Record;
use kubewright_ssh::{Destination, Error, Hop, Route};

use crate::listing::Host;
use crate::{Hosts, Listing, Waivers};

/// The files that the cluster file or the environment names, as absolute paths.
#[derive(Debug, Clone, Default)]
pub struct KeyFiles {
    pub hosts: Option<PathBuf>,
    pub bastion: Option<PathBuf>,
}

impl Hosts {
    pub(crate) fn route(&self, host: &Host) -> Result<Route, Error> {
        let access = &self.spec.access.ssh;
        let target = Destination {
            address: host.address.clone(),
            port: host.port,
            user: host.user.clone().or_else(|| access.user.clone()),
            key: self.keys.hosts.clone(),
        };
        let bastion = access.bastion.as_ref().and_then(|bastion| {
            let (port, user, key) = (bastion.port, bastion.user.clone(), self.keys.bastion.clone());
            Some(Destination { address: bastion.address.clone()?, port, user, key })
        });
        let mut route = self.ssh.route(&target, bastion.as_ref())?;
        if let Some(jump) = route.jump.as_mut().filter(|jump| jump.keys.is_empty()) {
            jump.keys.extend(self.keys.hosts.clone());
        }
        Ok(route)
    }

    /// Of the hosts that the state pins. It asks none of them.
    pub(crate) fn list_routes(&self, record: &Record) -> Result<Directory, Failure> {
        let login = |hop: Hop, host_key: &String| {
            let Hop { host, port, user, keys, .. } = hop;
            Login { host, port, user, keys, host_key: host_key.clone() }
        };
        let through = |jump: Hop| {
            let key = record.bastion_keys.get(&jump.endpoint()).ok_or_else(|| {
                Failure::permanent(format!("the state pins no host key for {jump}"))
                    .with_hint("run `kubewright apply`, which pins it")
            })?;
            Ok::<_, Failure>(login(jump, key))
        };
        let mut nodes = Vec::new();
        for host in Listing::new(&self.spec, Some(record), Waivers::default()).hosts {
            let Some(known) = &host.recorded else { continue };
            let Route { target, jump } = self.route(&host)?;
            nodes.push(Node {
                name: host.name.clone(),
                role: known.seat.role(),
                pool: known.seat.pool().map(str::to_owned),
                private_address: known.private_address,
                login: login(target, &known.host_key),
                jump: jump.map(through).transpose()?,
            });
        }
        Ok(Directory { cluster: record.name.clone(), nodes })
    }
}
