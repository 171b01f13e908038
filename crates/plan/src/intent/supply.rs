//! Where the nodes' software comes from.

use kubewright_node::{Cpu, Release};
use kubewright_spec::versions::{
    PACKAGED_REGISTRY, PackagedRelease, UPSTREAM_REGISTRY, UpstreamRelease,
};
use kubewright_spec::{ArtifactSource, KeyPath};

use super::{Capabilities, Reader};

/// What a source of artifacts offers.
#[derive(Debug, Clone)]
pub struct Supply {
    pub release: Release,
    pub sandbox_image: String,
    pub cpus: Vec<Cpu>,
}

impl Supply {
    fn packaged(packages: &PackagedRelease) -> Self {
        Self {
            release: Release {
                kubernetes: packages.kubernetes.to_owned(),
                image_repository: PACKAGED_REGISTRY.to_owned(),
                etcd_tag: packages.etcd_tag(),
                coredns_tag: packages.coredns_tag(),
            },
            sandbox_image: format!("{PACKAGED_REGISTRY}/pause:{}", packages.pause),
            cpus: vec![Cpu::Amd64],
        }
    }

    fn upstream(kubernetes: &str, upstream: &UpstreamRelease) -> Self {
        Self {
            release: Release {
                kubernetes: kubernetes.to_owned(),
                image_repository: UPSTREAM_REGISTRY.to_owned(),
                etcd_tag: upstream.etcd_tag.to_owned(),
                coredns_tag: upstream.coredns_tag.to_owned(),
            },
            sandbox_image: format!("{UPSTREAM_REGISTRY}/pause:{}", upstream.pause),
            cpus: Cpu::ALL.to_vec(),
        }
    }
}

/// A bundle that cannot be read is no problem yet: only a new node needs it.
pub(super) fn read(reader: &mut Reader<'_>, provider: &Capabilities) -> Result<Supply, String> {
    let spec = &reader.file.spec;
    let (artifacts, version) = (&spec.artifacts, spec.kubernetes.version.to_string());
    let key = |name| KeyPath::from(["artifacts", name]);
    if artifacts.bundle.is_some() {
        let bundle = reader.inputs.bundle.clone()?;
        if bundle.release.kubernetes != version {
            let held = &bundle.release.kubernetes;
            let message =
                format!("the bundle holds Kubernetes {held}, and the file says {version}");
            reader.refuse(&key("bundle"), message, "`kubewright bundle` makes one that fits");
        }
        return Ok(bundle);
    }
    let supply = match artifacts.source {
        ArtifactSource::Packages => {
            if reader.file.keys().contains(&key("mirrors")) {
                let message = "`artifacts.mirrors` has no effect with `source: packages`";
                reader.refuse(&key("mirrors"), message, "remove one of the two");
            }
            PackagedRelease::find(&version).map(Supply::packaged)
        }
        ArtifactSource::Upstream => {
            if !provider.blank_machines {
                let message = format!(
                    "`artifacts.source: upstream`, which is the default, is not built yet on the \
                     {} provider",
                    spec.provider.kind()
                );
                reader.refuse(&key("source"), message, "write `artifacts: {source: packages}`");
            }
            UpstreamRelease::find(&version).map(|upstream| Supply::upstream(&version, upstream))
        }
    };
    Ok(supply.expect("the file's own checks refuse other versions"))
}
