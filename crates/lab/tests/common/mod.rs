//! What the tests of each cloud's API do alike.

pub(crate) mod secrets;

use std::ops::Deref;

use kubewright_lab::{Cluster, Ended, assert_contains, text};
use serde_json::Value;

pub(crate) const APPLY: &str = "apply --yes --until infrastructure";

/// A user whose machines never boot.
pub(crate) struct Operator(pub(crate) Cluster);

impl Deref for Operator {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl Operator {
    pub(crate) fn file(&self) -> String {
        std::fs::read_to_string(self.path("cluster.yaml")).expect("it was written")
    }

    #[track_caller]
    pub(crate) fn edit(&self, old: &str, new: &str) {
        assert_contains(&self.file(), old);
        self.write("cluster.yaml", &self.file().replacen(old, new, 1));
    }

    #[track_caller]
    pub(crate) fn apply(&self) -> Ended {
        self.kubewright(APPLY).with_code(0)
    }

    /// Each as `ACTION KIND NAME: DETAIL`.
    #[track_caller]
    pub(crate) fn plan(&self, flags: &str) -> Vec<String> {
        let command = format!("plan --until infrastructure -o json {flags}");
        let plan = parse(&self.kubewright(command.trim_end()).output());
        let line = |change: &Value| {
            let [action, kind, name, detail] =
                ["action", "kind", "name", "detail"].map(|key| text(&change[key]));
            format!("{action} {kind} {name}: {detail}")
        };
        list(&plan["changes"]).iter().map(line).collect()
    }

    #[track_caller]
    pub(crate) fn assert_settled(&self) {
        assert_eq!(self.plan(""), [""; 0]);
    }

    pub(crate) fn id(&self) -> String {
        text(&parse(&self.kubewright("output -o json").output())["id"])
    }
}

pub(crate) fn parse(json: &str) -> Value {
    serde_json::from_str(json).expect("it is JSON")
}

#[track_caller]
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}
