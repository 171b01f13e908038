//! A site under its real provider, joined to the timeline and to the model of the nodes.

mod line;
mod provider;
mod servers;
mod wire;

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use kubewright_cloud::{KeyFiles, Purpose};
use kubewright_engine::Error;
use kubewright_node::depot::Charter;
use kubewright_node::{Digest, NodeName};
use kubewright_plan::{Capabilities, Seat};
use kubewright_spec::Spec;
use kubewright_ssh::{Environment, Ssh};
use rand::seq::IteratorRandom as _;

use self::provider::Watched;
use self::servers::Servers;
use crate::sites::{Bucket, Shape, Site, Wiring};
use crate::{Cloud, Ground, Groups, Scene, Sim};

/// Nothing of this machine's is to be found.
pub(crate) const NOWHERE: &str = "/nonexistent";

pub struct Account<S>(Rc<RefCell<Books<S>>>);

#[derive(Clone, Default)]
struct Books<S> {
    site: S,
    servers: Servers,
    /// By the name of their limit.
    buckets: BTreeMap<&'static str, Bucket>,
    /// All that were sent, whether or not they arrived.
    charters: BTreeMap<(Seat, Digest), Charter>,
    /// For the next command alone.
    flags: Vec<String>,
}

impl<S: Site> Clone for Account<S> {
    fn clone(&self) -> Self {
        Self(Rc::new(RefCell::new(self.0.borrow().clone())))
    }
}

impl<S: Site> Books<S> {
    fn catch_up(&mut self, now: Duration, cloud: &mut Cloud) {
        self.site.advance(now);
        for event in self.site.take_events() {
            self.servers.follow(event, cloud);
        }
    }
}

/// An account during one run.
struct Link<S> {
    books: Rc<RefCell<Books<S>>>,
    scene: Rc<Scene>,
}

impl<S: Site> Link<S> {
    /// As they are at this moment.
    fn books(&self) -> RefMut<'_, Books<S>> {
        let (mut books, timeline) = (self.books.borrow_mut(), &self.scene.timeline);
        let cloud = &mut self.scene.cloud.borrow_mut();
        books.catch_up(timeline.now(), cloud);
        if timeline.loses_worker.take() {
            let workers = books.servers.all().filter(|server| server.is_worker());
            let chosen = workers.choose(&mut *timeline.random.borrow_mut());
            if let Some(id) = chosen.map(|server| server.host.id.clone()) {
                timeline.note("machine lost within a run");
                books.site.lose(&id);
                books.catch_up(timeline.now(), cloud);
            }
        }
        books
    }

    /// The model follows at once, so it sees the cluster as the call did.
    fn at_site<T>(&self, call: impl FnOnce(&mut S) -> T) -> T {
        let mut books = self.books();
        let outcome = call(&mut books.site);
        books.catch_up(self.scene.timeline.now(), &mut self.scene.cloud.borrow_mut());
        outcome
    }
}

impl<S: Site> Ground for Account<S> {
    type Provider = Watched<S>;

    const IS_TIMED: bool = true;

    fn capabilities(_: &Cloud, _: bool) -> Capabilities {
        *S::CAPABILITIES
    }

    async fn lend<T>(
        &self,
        scene: &Rc<Scene>,
        spec: &Spec,
        purpose: Purpose,
        work: impl AsyncFnOnce(&Watched<S>) -> T,
    ) -> T {
        let link = Rc::new(Link { books: Rc::clone(&self.0), scene: Rc::clone(scene) });
        let environment = Environment {
            home: NOWHERE.into(),
            user: "root".to_owned(),
            agent: None,
            system_known_hosts: None,
            passphrase: Box::new(|_| None),
        };
        let ssh = Ssh::over(environment, wire::Network(Rc::clone(&link)));
        let keys = KeyFiles { folder: NOWHERE.into(), ..KeyFiles::default() };
        let flags = std::mem::take(&mut self.0.borrow_mut().flags);
        let (to_site, serving) = link.line();
        let work = async {
            let real = S::connect(spec, Wiring { purpose, line: to_site, ssh, keys, flags }).await;
            work(&Watched { real, link: Rc::clone(&link) }).await
        };
        tokio::select! {
            biased;
            never = scene.own(serving) => match never {},
            outcome = Box::pin(work) => outcome,
        }
    }
}

impl<S: Site> Sim<Account<S>> {
    /// With a new account.
    pub fn at_site(shape: &Shape, kubernetes: &str) -> Self {
        #[expect(deprecated, reason = "the command uses it too")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut sim = Self::on(Account(Rc::default()), "");
        sim.downloads = Some("a kubelet");
        sim.cloud.groups = S::CAPABILITIES.joins_by_itself.then(Groups::default);
        sim.reshape(shape, kubernetes);
        sim
    }

    /// `kubernetes` is the value of that key.
    pub fn reshape(&mut self, shape: &Shape, kubernetes: &str) {
        self.file = format!("{}\nkubernetes: {kubernetes}\n", S::file(shape).trim_end());
    }

    /// Looks at the site, or changes it behind the cluster's back.
    pub fn site<T>(&mut self, visit: impl FnOnce(&mut S) -> T) -> T {
        let books = &mut *self.ground.0.borrow_mut();
        books.catch_up(self.clock, &mut self.cloud);
        let outcome = visit(&mut books.site);
        books.catch_up(self.clock, &mut self.cloud);
        outcome
    }

    /// The machines that have booted and still exist, each with its id and its node.
    pub fn servers(&mut self) -> Vec<(String, Option<NodeName>)> {
        self.site(|_| {});
        let books = self.ground.0.borrow();
        books.servers.all().map(|server| (server.host.id.clone(), server.node().cloned())).collect()
    }

    /// Gives the next command the flags that the error asks for. Tells whether there are any.
    pub fn follow_hint(&mut self, error: &Error) -> bool {
        let flags = self.site(|site| site.flags_for(error));
        let is_helped = !flags.is_empty();
        self.ground.0.borrow_mut().flags = flags;
        is_helped
    }
}
