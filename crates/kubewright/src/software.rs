//! Where the software of blank machines comes from.

use std::collections::BTreeMap;

use futures::FutureExt as _;
use futures::future::LocalBoxFuture;
use kubewright_artifacts::{Bundle, Upstream, packaged_helm};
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
            Self::Bundle(bundle) => {
                Ok(parcels_of(bundle, cpu).filter(|parcel| !parcel.part.form.is_helm()).collect())
            }
            Self::Packages(release) => {
                let (docker, cache) = (kubewright_local::docker().await?, home::cache()?);
                let path = kubewright_node_image::cached_bundle(&docker, release, &cache, progress);
                Ok(parcels_of(&Bundle::open(&path.await?)?, cpu).collect())
            }
            Self::Upstream(upstream) => {
                let parts = upstream.parts(cpu, pins).await?;
                Ok(parts.into_iter().map(|part| Parcel { part, bytes: None }).collect())
            }
        }
    }

    async fn find_helm(
        &self,
        cpu: Cpu,
        pins: &BTreeMap<String, Digest>,
    ) -> Result<Parcel, Failure> {
        match self {
            Self::Bundle(bundle) => {
                parcels_of(bundle, cpu).find(|parcel| parcel.part.form.is_helm()).ok_or_else(|| {
                    Failure::permanent("the bundle holds no Helm")
                        .with_hint("make it again with `kubewright bundle`")
                })
            }
            Self::Packages(_) => {
                let (part, file) = packaged_helm(&home::cache()?).await?;
                let length =
                    fs_err::metadata(&file).map_err(kubewright_artifacts::Error::from)?.len();
                Ok(Parcel { part, bytes: Some((file, 0, length)) })
            }
            Self::Upstream(upstream) => {
                Ok(Parcel { part: upstream.helm(cpu, pins).await?, bytes: None })
            }
        }
    }
}

/// The plan has checked that the bundle has this CPU.
fn parcels_of(bundle: &Bundle, cpu: Cpu) -> impl Iterator<Item = Parcel> {
    let parts = bundle.parts(cpu).unwrap_or_default().iter();
    parts.map(|part| Parcel { part: part.clone(), bytes: bundle.locate(part) })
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

    fn helm<'a>(
        &'a self,
        cpu: Cpu,
        pins: &'a BTreeMap<String, Digest>,
    ) -> LocalBoxFuture<'a, Result<Parcel, Failure>> {
        self.find_helm(cpu, pins).boxed_local()
    }
}
