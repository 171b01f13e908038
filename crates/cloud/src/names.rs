//! The names of a cluster's resources, and the marks by which they are known as its own.

use kubewright_node::ClusterId;
use kubewright_plan::Record;
use kubewright_spec::Spec;

/// The tag that holds a mark.
pub const OWNER_KEY: &str = "kubewright.owner";
const SHORT_ID: usize = 8;

#[derive(Debug, Clone)]
pub struct Names {
    pub cluster: String,
    /// Empty before the cluster has one.
    pub id: ClusterId,
}

pub struct Mark<'a> {
    pub cluster: &'a str,
    pub id: &'a str,
    pub part: &'a str,
}

impl<'a> Mark<'a> {
    pub fn read(text: &'a str) -> Option<Self> {
        match text.split(' ').collect::<Vec<_>>()[..] {
            ["kubewright", cluster, id, part] => Some(Self { cluster, id, part }),
            _ => None,
        }
    }
}

impl Names {
    pub fn new(spec: &Spec, record: Option<&Record>) -> Self {
        let id = record.map_or_else(|| ClusterId::new(""), |record| record.id.clone());
        Self { cluster: spec.name.to_string(), id }
    }

    pub fn of(&self, part: &str) -> String {
        self.within(usize::MAX, part)
    }

    /// With the cluster's name cut, so that the whole is no longer than `limit`.
    pub fn within(&self, limit: usize, part: &str) -> String {
        let id = self.id.as_str();
        let end = format!("-{}-{part}", id.get(..SHORT_ID).unwrap_or(id));
        let start = self.cluster.get(..limit - end.len());
        start.map_or(self.cluster.as_str(), |start| start.trim_end_matches('-')).to_owned() + &end
    }

    pub fn mark(&self, part: &str) -> String {
        format!("kubewright {} {} {part}", self.cluster, self.id)
    }

    /// The name under which the cloud's controllers know the cluster.
    pub fn for_controllers(&self) -> String {
        kubewright_presets::for_controllers(&self.cluster, self.id.as_str())
    }
}
