//! What can be made to go wrong in a cloud, and the log of calls to it.

use std::time::Duration;

use serde_json::{Value, json};

use crate::text;

/// They meet only the operator's calls. The default is a cloud that works.
#[derive(Debug, Clone, Default)]
pub struct Faults {
    pub throttle: Option<Throttle>,
    /// HTTP 500, without effect.
    pub fail: Option<When>,
    /// The call has its effect, and the connection closes with no reply.
    pub lose: Option<When>,
    pub refusals: Vec<Refusal>,
    /// On AWS: groups launch nothing, and give this as the reason.
    pub launch_failure: Option<&'static str>,
    /// On AWS: how long a new resource is missing from listings, and unknown to calls that name it.
    pub invisible: Duration,
    /// On AWS: how long a load balancer's network interfaces outlive it. On OpenStack: how long
    /// one stays pending, and refuses writes, after it is made, changed or deleted. On Outscale:
    /// how long anything stays in a passing state, such as `pending` or `deleting`.
    pub lingering: Duration,
    /// The most items in a page of a listing.
    pub page_size: Option<u32>,
    /// On OpenStack and Outscale: the write with this number, counted from 1, has its effect and
    /// is never answered. Later calls hang, without effect. To ask for a token is no write.
    pub stall: Option<usize>,
    /// On Outscale: in place of `stall`, and that write has no effect either.
    pub stall_before: Option<usize>,
    /// On OpenStack: the types that the catalog lacks, such as `load-balancer`.
    pub hidden_services: Vec<&'static str>,
    /// On OpenStack: a token serves this many calls, and then gets HTTP 401.
    pub expire_tokens_after: Option<u32>,
}

/// One token bucket for all services.
#[derive(Debug, Clone, Copy)]
pub struct Throttle {
    /// Calls a second.
    pub rate: f64,
    pub burst: u32,
}

#[derive(Debug, Clone, Copy)]
pub enum When {
    /// Counted from 1, since the faults were set.
    Nth(usize),
    /// Once for each action and parameters, whatever the client token.
    EveryDistinct,
}

#[derive(Debug, Clone)]
pub struct Refusal {
    /// Such as `CreateVpc` or `POST network /v2.0/ports`, or `*` for all.
    pub action: &'static str,
    pub code: &'static str,
    pub status: u16,
    pub message: &'static str,
    /// Absent for always.
    pub times: Option<u32>,
}

impl Faults {
    pub(crate) fn to_json(&self) -> Value {
        let when = |when| match when {
            When::Nth(number) => json!(number),
            When::EveryDistinct => json!("every"),
        };
        let refusal = |Refusal { action, code, status, message, times }: &Refusal| {
            json!({
                "action": action, "code": code, "status": status, "message": message,
                "times": times,
            })
        };
        let throttle = |Throttle { rate, burst }| json!({"rate": rate, "burst": burst});
        json!({
            "throttle": self.throttle.map(throttle),
            "fail": self.fail.map(when),
            "lose": self.lose.map(when),
            "refusals": self.refusals.iter().map(refusal).collect::<Value>(),
            "launch_failure": self.launch_failure,
            "invisible_seconds": self.invisible.as_secs_f64(),
            "lingering_seconds": self.lingering.as_secs_f64(),
            "page_size": self.page_size,
            "stall": self.stall,
            "stall_before": self.stall_before,
            "hidden_services": self.hidden_services,
            "expire_tokens_after": self.expire_tokens_after,
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    pub service: String,
    /// Such as `CreateVpc` or `DELETE network /v2.0/ports/{id}`.
    pub action: String,
    /// `BUCKET/KEY` for an object store, the path and query on OpenStack, the request's JSON on
    /// Outscale, or else empty.
    pub subject: String,
    /// `operator`, or a machine's id.
    pub caller: String,
    pub through_proxy: bool,
    /// Absent if the reply was lost.
    pub status: Option<u64>,
    /// The error's, or else empty.
    pub code: String,
}

impl Call {
    pub(crate) fn from_json(call: &Value) -> Self {
        Self {
            service: text(&call["service"]),
            action: text(&call["action"]),
            subject: text(&call["subject"]),
            caller: text(&call["caller"]),
            through_proxy: call["through_proxy"] == true,
            status: call["status"].as_u64(),
            code: text(&call["code"]),
        }
    }

    pub fn only_reads(&self) -> bool {
        let verbs = ["Describe", "List", "Get", "Head", "Read", "GET ", "HEAD "];
        verbs.iter().any(|verb| self.action.starts_with(verb))
            || self.action == "POST identity /v3/auth/tokens"
    }
}
