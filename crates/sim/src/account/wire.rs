//! The way to a site's machines, and the programs that are run on them.

use std::future::poll_fn;
use std::rc::Rc;
use std::time::Duration;

use kubewright_node::{Failure, FailureKind};
use kubewright_ssh::{Error, Hop, HostKey, Output, Pending, Route, Wire};
use tokio::io::{AsyncRead, AsyncReadExt as _};
use tokio::time::sleep;

use super::Link;
use crate::sites::{Site, host_key};
use crate::{agent, durations};

const CONNECT_SECONDS: u32 = 10;

pub(super) struct Network<S>(pub(super) Rc<Link<S>>);

impl<S: Site> Network<S> {
    /// The id and the key of the machine that answers there.
    async fn reach(&self, hop: &Hop) -> Result<(String, HostKey), Error> {
        let address = hop.host.parse().expect("a site's machines have addresses, not names");
        self.0.at_site(|site| site.knock(address));
        let found = (self.0.books().servers.at(address))
            .and_then(|server| Some((server.host.id.clone(), server.key.clone()?)));
        let Some(found) = found else {
            sleep(Duration::from_secs(CONNECT_SECONDS.into())).await;
            let (hop, seconds) = (hop.clone(), CONNECT_SECONDS);
            return Err(Error::TimedOut { hop, doing: "connecting", seconds });
        };
        Ok(found)
    }
}

impl<S: Site> Wire for Network<S> {
    fn greet<'a>(&'a self, hop: &'a Hop) -> Pending<'a, HostKey> {
        Box::pin(self.0.scene.own(async move { Ok(self.reach(hop).await?.1) }))
    }

    fn run<'a>(
        &'a self,
        route: &'a Route,
        command: &'a [&'a str],
        input: &'a mut (dyn AsyncRead + Unpin + 'a),
    ) -> Pending<'a, Output> {
        Box::pin(self.0.scene.own(async move {
            let (id, _) = self.reach(&route.target).await?;
            self.0.run(&id, command, input).await.map_err(|Failure { kind, cause, .. }| {
                let hop = route.target.clone();
                match kind {
                    FailureKind::Transient => Error::Unreachable { hop, cause },
                    FailureKind::Permanent => Error::NotStarted { hop, cause },
                    FailureKind::OutcomeUnknown => Error::ConnectionLost { hop, cause },
                }
            })
        }))
    }
}

fn gone() -> Failure {
    Failure::outcome_unknown("the machine has stopped answering")
}

impl<S: Site> Link<S> {
    pub(super) async fn run(
        &self,
        id: &str,
        command: &[&str],
        input: impl AsyncRead + Unpin,
    ) -> Result<Output, Failure> {
        let serial = || self.books().servers.running(id).map(|server| server.serial);
        let first = serial().ok_or_else(gone)?;
        let check = || (serial() == Some(first)).then_some(()).ok_or_else(gone);
        sleep(durations::ROUND_TRIP).await;
        let timeline = &self.scene.timeline;
        match command {
            ["sh", "-c", _, "host-key", task] => {
                timeline.around(&format!("host-key {task} on {id}"), || self.rekey(id, task)).await
            }
            ["sh", "-c", _, name, ..] if *name != "upload" => {
                self.count(&format!("the script {name}"));
                let script = || check().map(|()| self.at_site(|site| site.run_script(id, command)));
                timeline.around(&format!("{name} on {id}"), script).await
            }
            // The agent ends where it is if its machine stops or goes.
            _ => {
                let mut agent = Box::pin(self.run_agent(id, command, input));
                poll_fn(|context| {
                    check()?;
                    agent.as_mut().poll(context)
                })
                .await
            }
        }
    }

    async fn run_agent(
        &self,
        id: &str,
        command: &[&str],
        mut input: impl AsyncRead + Unpin,
    ) -> Result<Output, Failure> {
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes).await.expect("the input is in memory");
        let node = {
            let (mut books, mut cloud) = (self.books.borrow_mut(), self.scene.cloud.borrow_mut());
            let node = books.servers.use_as_node(id, &mut cloud).ok_or_else(gone)?;
            cloud.fetch_agent(&node);
            node
        };
        agent::exec(&self.scene, &node, command, &bytes).await
    }

    /// What the clouds' `host-key.sh` does.
    fn rekey(&self, id: &str, task: &str) -> Result<Output, Failure> {
        let mut books = self.books.borrow_mut();
        let server = books.servers.running(id).ok_or_else(gone)?;
        let mut output = Output::default();
        match (task, server.own_key.clone()) {
            ("make", _) => {
                let key = host_key(&format!("made on {id}"));
                server.own_key = key.parse().ok();
                output.stdout = format!("{key}\n").into_bytes();
            }
            ("use", None) => output.status = 1,
            ("use", own) => server.key = own,
            _ => assert_eq!(task, "answer"),
        }
        Ok(output)
    }
}
