//! The way to a site's API: its latency, its rate limits, and what goes wrong on it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::{mpsc, oneshot};
use futures::{FutureExt as _, StreamExt as _};
use kubewright_node::FailureKind;
use tokio::time::sleep;

use super::Link;
use crate::faults::Moment;
use crate::sites::{Call, Limit, Line, Refusal, Request, Response, Site};

impl<S: Site> Link<S> {
    /// With the work of answering. A request is carried out even if its caller has gone.
    pub(super) fn line(&self) -> (Line, impl Future<Output = Infallible>) {
        let (sender, requests) = mpsc::unbounded::<(Request, oneshot::Sender<Option<Response>>)>();
        let line: Line = Arc::new(move |request| {
            let (reply, replied) = oneshot::channel();
            sender.unbounded_send((request, reply)).expect("the site outlasts the provider");
            replied.map(|response| response.ok().flatten()).boxed()
        });
        let serving = requests.for_each_concurrent(None, move |(request, reply)| async move {
            let _ = reply.send(self.carry(&request).await);
        });
        (line, serving.then(|()| std::future::pending()))
    }

    pub(super) fn count(&self, call: &str) {
        *self.scene.timeline.tally.borrow_mut().calls.entry(call.to_owned()).or_default() += 1;
    }

    async fn carry(&self, request: &Request) -> Option<Response> {
        let (Call { name, writes, latency, limit }, timeline) =
            (S::classify(request), &self.scene.timeline);
        let fail = |event: &str, refusal: Option<Refusal>| {
            timeline.note(event);
            refusal.map(|why| S::refuse(request, why))
        };
        self.count(&name);
        sleep(latency / 2).await;
        match timeline.pass(Moment::Before, &name, writes).await {
            Some(FailureKind::OutcomeUnknown) => return fail("API: request lost", None),
            Some(FailureKind::Permanent) => return fail("API: denied", Some(Refusal::Denied)),
            Some(FailureKind::Transient) => {
                return fail("API: server error before the effect", Some(Refusal::Broken));
            }
            None if timeline.now() < timeline.throttled_until.get() => {
                return fail("API: throttled in a burst", Some(Refusal::Throttled));
            }
            None if !self.take_token(limit) => {
                return fail("API: throttled by its limit", Some(Refusal::Throttled));
            }
            None => {}
        }
        let response = self.at_site(|site| site.answer(request));
        sleep(latency / 2).await;
        if !writes {
            return Some(response);
        }
        match timeline.pass(Moment::After, &name, writes).await {
            None => Some(response),
            Some(FailureKind::OutcomeUnknown) => fail("API: reply lost after the effect", None),
            Some(FailureKind::Transient | FailureKind::Permanent) => {
                fail("API: server error after the effect", Some(Refusal::Broken))
            }
        }
    }

    fn take_token(&self, Limit { name, burst, per_second }: Limit) -> bool {
        let (now, refill) = (self.scene.timeline.now(), Duration::from_secs(1) / per_second);
        self.books.borrow_mut().buckets.entry(name).or_default().take(now, burst, refill)
    }
}
