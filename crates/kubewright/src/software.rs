//! Where the software of blank machines comes from.

use std::collections::BTreeMap;

use futures::FutureExt as _;
use futures::future::LocalBoxFuture;
use kubewright_artifacts::{Bundle, Upstream};
use kubewright_engine::{Parcel, Software};
use kubewright_node::{Cpu, Digest, Failure};
use kubewright_spec::versions::PackagedRelease;
use kubewright_spec::{ArtifactSource, Spec};

use crate::home;

pub(crate) enum Source {
    Bundle(Bundle),
    Packages(&'static PackagedRelease),
    Upstream(Upstream),
}

impl Source {
    pub(crate) fn of(spec: &Spec, source: ArtifactSource) -> Result<Self, Failure> {
        let (kubernetes, mirrors) = (spec.kubernetes.version.to_string(), &spec.artifacts.mirrors);
        match source {
            ArtifactSource::Packages => {
                PackagedRelease::find(&kubernetes).map(Self::Packages).ok_or_else(|| {
                    Failure::permanent(format!("there are no packages of Kubernetes {kubernetes}"))
                        .with_hint("use the source `upstream`")
                })
            }
            ArtifactSource::Upstream => Ok(Self::Upstream(Upstream {
                kubernetes,
                files_mirror: mirrors.files.clone(),
                images_mirror: mirrors.images.clone(),
            })),
        }
    }

    async fn find(
        &self,
        cpu: Cpu,
        pins: &BTreeMap<String, Digest>,
        progress: &dyn Fn(&str),
    ) -> Result<Vec<Parcel>, Failure> {
        match self {
            Self::Bundle(bundle) => Ok(parcels_of(bundle, cpu)),
            Self::Packages(release) => {
                let (docker, cache) = (kubewright_local::docker().await?, home::cache()?);
                let path = kubewright_node_image::cached_bundle(&docker, release, &cache, progress);
                Ok(parcels_of(&Bundle::open(&path.await?)?, cpu))
            }
            Self::Upstream(upstream) => {
                let parts = upstream.parts(cpu, pins).await?;
                Ok(parts.into_iter().map(|part| Parcel { part, bytes: None }).collect())
            }
        }
    }
}

/// The plan has checked that the bundle has this CPU.
fn parcels_of(bundle: &Bundle, cpu: Cpu) -> Vec<Parcel> {
    let parts = bundle.parts(cpu).unwrap_or_default().iter();
    parts.map(|part| Parcel { part: part.clone(), bytes: bundle.locate(part) }).collect()
}

impl Software for Source {
    fn parcels<'a>(
        &'a self,
        cpu: Cpu,
        pins: &'a BTreeMap<String, Digest>,
        progress: &'a dyn Fn(&str),
    ) -> LocalBoxFuture<'a, Result<Vec<Parcel>, Failure>> {
        self.find(cpu, pins, progress).boxed_local()
    }
}
