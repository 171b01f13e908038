//! What a Rancher server knows of a cluster.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Listing {
    Absent,
    /// Somebody else's cluster has this name.
    Taken,
    Inactive {
        state: String,
    },
    Active,
}
