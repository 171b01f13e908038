//! A stand-in for a Rancher server, on loopback, with an authority of its own.
//!
//! What Rancher does a moment later, it does some requests later, so that tests need no clock.

mod api;
mod https;

use std::sync::{Arc, Mutex, MutexGuard};

use self::api::World;
use self::https::Listener;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    ListClusters,
    CreateCluster,
    DeleteCluster,
    ListTokens,
    CreateToken,
    ReadServerUrl,
    DownloadManifest,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mishap {
    /// Nothing is done, and the error echoes the request's address and login.
    Status(u16),
    /// The call is carried out, and the connection closed.
    LostReply,
    /// To this URL.
    Redirect(String),
    /// As a login proxy would answer.
    WebPage,
}

/// It serves until it is dropped.
pub struct Rancher {
    listener: Listener,
    world: Arc<Mutex<World>>,
}

fn lock(world: &Mutex<World>) -> MutexGuard<'_, World> {
    world.lock().expect("no call has panicked")
}

impl Rancher {
    pub fn start() -> Self {
        let world = Arc::new(Mutex::new(World::new()));
        let served = Arc::clone(&world);
        let listener = Listener::start(move |request| lock(&served).answer(request));
        let rancher = Self { listener, world };
        rancher.set_server_url(&rancher.url());
        rancher
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.listener.address)
    }

    /// The API token that it accepts.
    pub fn token(&self) -> String {
        lock(&self.world).login.clone()
    }

    /// In PEM.
    pub fn authority(&self) -> String {
        self.listener.authority.clone()
    }

    /// Their names, oldest first, with those that are still being removed.
    pub fn clusters(&self) -> Vec<String> {
        lock(&self.world).clusters.iter().map(|cluster| cluster.name.clone()).collect()
    }

    /// An active cluster of somebody else's, with a registration token.
    pub fn add_foreign_cluster(&self, name: &str) {
        lock(&self.world).add_foreign(name);
    }

    /// The registration token, which is in the manifest's address and in the manifest.
    pub fn manifest_secret(&self, name: &str) -> Option<String> {
        let world = lock(&self.world);
        let cluster = world.clusters.iter().rfind(|cluster| cluster.name == name)?;
        cluster.tokens.first().map(|token| token.secret.clone())
    }

    /// Turns the cluster with this registration token active. Panics if there is none.
    pub fn agent_connects(&self, token: &str) {
        let mut world = lock(&self.world);
        let cluster = world.clusters.iter_mut().find(|cluster| cluster.accepts(token));
        cluster.expect("a cluster has the agent's token").is_connected = true;
    }

    /// The setting `server-url`, on which the links in its answers are built. It may be empty.
    pub fn set_server_url(&self, url: &str) {
        url.clone_into(&mut lock(&self.world).server_url);
    }

    /// The next `times` calls of this kind go wrong.
    pub fn spoil(&self, call: Call, mishap: Mishap, times: usize) {
        lock(&self.world).mishaps.extend(std::iter::repeat_n((call, mishap), times));
    }

    /// How many such calls have come, with or without a login.
    pub fn count(&self, call: Call) -> usize {
        lock(&self.world).calls.iter().filter(|made| **made == call).count()
    }
}
