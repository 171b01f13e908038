//! The `artifacts` section.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::choice;
use crate::values::formats::{HttpUrl, LocalPath};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifacts {
    /// `upstream` takes the official binaries and images. `packages` makes the images on this
    /// machine from conda-forge and Debian packages, and needs no image registry.
    pub source: ArtifactSource,
    /// An archive made by `kubewright bundle`, to use instead of `source`.
    #[schemars(with = "Option<LocalPath>")]
    pub bundle: Option<PathBuf>,
    /// Servers that stand in for upstream's.
    pub mirrors: Mirrors,
    /// Where to get `kubewright-agent` for each architecture. Without it, the agent comes from
    /// beside the command or from the bundle.
    pub agent: AgentLocations,
}

choice!(
    #[derive(Default)]
    ArtifactSource {
        #[default]
        Upstream = "upstream",
        Packages = "packages",
    }
);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Mirrors {
    /// A file server laid out as upstream's download sites are.
    #[schemars(with = "Option<HttpUrl>")]
    pub files: Option<String>,
    /// A registry that holds the Kubernetes images.
    pub images: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentLocations {
    /// The URL or path of the agent for amd64 nodes.
    pub amd64: Option<String>,
    /// The URL or path of the agent for arm64 nodes.
    pub arm64: Option<String>,
}
