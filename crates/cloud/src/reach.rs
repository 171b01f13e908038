//! The way to each of a cloud's machines by SSH, with the host key that the cloud vouches for.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::Write as _;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use kubewright_engine::Output;
use kubewright_hooks::{Directory, Login, Node};
use kubewright_node::{Failure, FailureKind, NodeName, Role};
use kubewright_plan::flows::Ways;
use kubewright_plan::{Record, Seat};
use kubewright_spec::{Spec, SshRoute};
use kubewright_ssh::{Destination, Hop, OwnKey, Route, Ssh};
use secrecy::ExposeSecret as _;
use tokio::io::AsyncRead;

use crate::first_contact::seed_of;

/// As absolute paths.
#[derive(Debug, Clone, Default)]
pub struct KeyFiles {
    /// The user's own, offered before the cluster's.
    pub nodes: Option<PathBuf>,
    /// For a bastion that exists.
    pub bastion: Option<PathBuf>,
    /// Where a cluster's key is written when OpenSSH needs it.
    pub folder: PathBuf,
}

/// A node, an oven, or the cluster's bastion.
#[derive(Debug, Clone)]
pub struct Station {
    /// Absent for a machine that is no node.
    pub seat: Option<Seat>,
    pub address: Ipv4Addr,
    pub public_address: Option<String>,
    pub user: String,
    /// Or why it is not known.
    pub host_key: Result<String, Failure>,
    pub is_up: bool,
    pub is_oven: bool,
}

/// A program that could not be run to its end.
pub(crate) struct Miss {
    pub(crate) failure: Failure,
    /// It is about our keys or settings, and not about a machine that may still be booting.
    pub(crate) is_lockout: bool,
}

impl From<Failure> for Miss {
    fn from(failure: Failure) -> Self {
        Self { failure, is_lockout: false }
    }
}

pub struct Reach {
    ssh: Ssh,
    keys: KeyFiles,
    ways: Ways,
    given_bastion: Option<Destination>,
    own_key: RefCell<Option<PathBuf>>,
    stations: RefCell<BTreeMap<NodeName, Station>>,
    /// Those of them through which others are reached.
    jumps: RefCell<Vec<NodeName>>,
    /// Moves on to another control plane when one cannot be gone through.
    failed_jumps: Cell<usize>,
}

impl Reach {
    pub fn new(spec: &Spec, ssh: Ssh, keys: KeyFiles) -> Self {
        let given_bastion = spec.access.ssh.bastion.as_ref().and_then(|bastion| {
            let (port, user, key) = (bastion.port, bastion.user.clone(), keys.bastion.clone());
            Some(Destination { address: bastion.address.clone()?, port, user, key })
        });
        let (own_key, stations, jumps, failed_jumps) = Default::default();
        Self {
            ssh,
            keys,
            ways: Ways::of(spec),
            given_bastion,
            own_key,
            stations,
            jumps,
            failed_jumps,
        }
    }

    fn key_file(&self, record: &Record) -> PathBuf {
        self.keys.folder.join(record.id.as_str())
    }

    /// Takes what a listing has found.
    pub fn learn(&self, record: Option<&Record>, stations: BTreeMap<NodeName, Station>) {
        let file = record.map(|record| self.key_file(record));
        if let Some((file, seed)) = file.as_ref().zip(record.and_then(|own| own.ssh_seed.as_ref()))
        {
            self.ssh.hold(file, OwnKey::new(seed));
        }
        self.own_key.replace(file);
        let jumps = stations.iter().filter(|(_, station)| self.is_jump(station));
        self.jumps.replace(jumps.map(|(name, _)| name.clone()).collect());
        self.stations.replace(stations);
    }

    /// From now on the machine must show this key.
    pub(crate) fn expect_host_key(&self, name: &NodeName, key: &str) {
        if let Some(station) = self.stations.borrow_mut().get_mut(name) {
            station.host_key = Ok(key.to_owned());
        }
    }

    /// Whether other machines are reached through this one.
    fn is_jump(&self, station: &Station) -> bool {
        match &station.seat {
            None => self.ways.makes_bastion && !station.is_oven,
            Some(seat) => *seat == Seat::ControlPlane && self.ways.ssh == SshRoute::ControlPlane,
        }
    }

    /// The machines of ours through which this one can be reached. Absent if it needs none.
    fn jumps_to(&self, target: &Station) -> Option<Vec<Station>> {
        // An oven may come before every control plane.
        let has_jumps =
            self.ways.makes_bastion || (self.ways.ssh == SshRoute::ControlPlane && !target.is_oven);
        let is_usable = |own: &&Station| own.is_up && own.host_key.is_ok();
        let (stations, jumps) = (self.stations.borrow(), self.jumps.borrow());
        (has_jumps && !self.is_jump(target))
            .then(|| jumps.iter().map(|name| &stations[name]).filter(is_usable).cloned().collect())
    }

    fn station(&self, name: &NodeName) -> Result<Station, Failure> {
        let found = self.stations.borrow().get(name).cloned();
        found.ok_or_else(|| Failure::outcome_unknown(format!("there is no machine {name}")))
    }

    fn destination(&self, station: &Station, is_first_hop: bool) -> Destination {
        let public = station.public_address.clone().filter(|_| is_first_hop);
        Destination {
            address: public.unwrap_or_else(|| station.address.to_string()),
            port: None,
            user: Some(station.user.clone()),
            key: self.own_key.borrow().clone(),
        }
    }

    fn pin(&self, hop: &mut Hop, station: &Station) -> Result<(), Failure> {
        let key = station.host_key.clone()?.parse().map_err(|error| {
            Failure::permanent(format!("the host key of {} is unusable: {error}", station.address))
        })?;
        self.ssh.pin(hop, key);
        hop.keys.splice(..0, self.keys.nodes.clone());
        Ok(())
    }

    /// Pins the keys of both its hops. `turn` chooses among the jump hosts.
    fn route(&self, target: &Station, turn: usize) -> Result<Route, Failure> {
        let ours = self.jumps_to(target).map(|jumps| {
            let chosen = jumps.get(turn % jumps.len().max(1)).cloned();
            chosen.ok_or_else(|| Failure::outcome_unknown("there is no machine to go through yet"))
        });
        let ours = ours.transpose()?;
        let jump = ours.as_ref().map(|own| self.destination(own, true));
        let jump = jump.or_else(|| self.given_bastion.clone());
        let mut route = self.ssh.route(&self.destination(target, jump.is_none()), jump.as_ref())?;
        self.pin(&mut route.target, target)?;
        if let Some((hop, station)) = route.jump.as_mut().zip(ours.as_ref()) {
            self.pin(hop, station)?;
        }
        Ok(route)
    }

    pub async fn exec(
        &self,
        name: &NodeName,
        command: &[&str],
        input: impl AsyncRead + Unpin,
    ) -> Result<Output, Failure> {
        self.attempt(name, command, input).await.map_err(|miss| miss.failure)
    }

    /// Tries each jump host in turn, for as long as the program has not been started.
    pub(crate) async fn attempt(
        &self,
        name: &NodeName,
        command: &[&str],
        mut input: impl AsyncRead + Unpin,
    ) -> Result<Output, Miss> {
        let target = self.station(name)?;
        let mut others = self.jumps_to(&target).map_or(0, |jumps| jumps.len().saturating_sub(1));
        loop {
            let turn = self.failed_jumps.get();
            let error = match self.ssh.run(&self.route(&target, turn)?, command, &mut input).await {
                Ok(output) => return Ok(output),
                Err(error) => error,
            };
            let is_the_jumps = error.hop().is_some_and(|hop| hop.settings.is_bastion);
            let (is_lockout, failure) = (error.is_lockout(), Failure::from(error));
            if is_the_jumps {
                self.failed_jumps.set(self.failed_jumps.get().max(turn + 1));
            }
            if !is_the_jumps || others == 0 || failure.kind == FailureKind::OutcomeUnknown {
                return Err(Miss { failure, is_lockout });
            }
            others -= 1;
        }
    }

    pub fn address(&self, name: &NodeName) -> Option<String> {
        let route = self.route(&self.station(name).ok()?, self.failed_jumps.get());
        Some(route.ok()?.target.host)
    }

    /// Of the nodes that were last observed, as far as they can be reached.
    pub fn directory(&self, record: &Record) -> Result<Directory, Failure> {
        self.write_key(record)?;
        let login = |hop: Hop| {
            let host_key = self.ssh.trusted_key(&hop)?.to_string();
            let Hop { host, port, user, keys, .. } = hop;
            Ok::<_, Failure>(Login { host, port, user, keys, host_key })
        };
        let mut nodes = Vec::new();
        for (name, station) in self.stations.borrow().iter() {
            if station.host_key.is_err() || !(station.seat.is_some() || station.is_oven) {
                continue;
            }
            let seat = station.seat.as_ref();
            let Route { target, jump } = self.route(station, self.failed_jumps.get())?;
            nodes.push(Node {
                name: name.clone(),
                role: seat.map_or(Role::Worker, Seat::role),
                pool: seat.and_then(Seat::pool).map(str::to_owned),
                private_address: station.address,
                login: login(target)?,
                jump: jump.map(login).transpose()?,
            });
        }
        Ok(Directory { cluster: record.name.clone(), nodes })
    }

    fn write_key(&self, record: &Record) -> Result<(), Failure> {
        let seed = seed_of(record)?;
        let write = || {
            fs_err::create_dir_all(&self.keys.folder)?;
            // A temporary file is private from the start.
            let mut file = tempfile::NamedTempFile::new_in(&self.keys.folder)?;
            file.write_all(OwnKey::new(seed).private().expose_secret().as_bytes())?;
            std::io::Result::Ok(file.persist(self.key_file(record)).map(drop)?)
        };
        write().map_err(|error| {
            let folder = self.keys.folder.display();
            Failure::permanent(format!(
                "cannot give OpenSSH the cluster's key in {folder}: {error}"
            ))
        })
    }

    /// For a cluster that has been destroyed.
    pub fn forget_key(&self, record: &Record) {
        // It is there only if OpenSSH has needed it, and it opens nothing any more.
        let _ = fs_err::remove_file(self.key_file(record));
    }
}
