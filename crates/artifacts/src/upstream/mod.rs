//! The official binaries and images, from their own sites or from mirrors.

pub(crate) mod checksums;
mod files;
mod registry;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use futures::future::try_join_all;
use kubewright_node::{Cpu, Digest, Form, Part, Release};
use kubewright_spec::versions::{UPSTREAM_REGISTRY, UpstreamRelease};
use reqwest::Url;

use self::registry::{Registry, write_archive};
use crate::{Cache, Download, Error, NewBundle, unblock};

/// The SHA-256 of each upstream file, by [`Part::name`]: its official address less the scheme.
pub type Pins = BTreeMap<String, Digest>;

/// The process must have installed a `rustls` crypto provider before it makes a request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upstream {
    /// Without the `v`, such as `1.34.3`.
    pub kubernetes: String,
    pub files_mirror: Option<String>,
    pub images_mirror: Option<String>,
}

impl Upstream {
    pub fn release(&self) -> Result<Release, Error> {
        let versions = self.versions()?;
        Ok(Release {
            kubernetes: self.kubernetes.clone(),
            image_repository: UPSTREAM_REGISTRY.to_owned(),
            etcd_tag: versions.etcd_tag.to_owned(),
            coredns_tag: versions.coredns_tag.to_owned(),
        })
    }

    /// The files that nodes download themselves. They pull the images too, so none is here.
    ///
    /// A pinned checksum is used with no request. Others are read from the published files.
    pub async fn parts(&self, cpu: Cpu, pins: &Pins) -> Result<Vec<Part>, Error> {
        let files = files::of(&self.kubernetes, self.versions()?, cpu);
        try_join_all(files.into_iter().map(|file| self.part(file, pins))).await
    }

    pub async fn helm(&self, cpu: Cpu, pins: &Pins) -> Result<Part, Error> {
        self.part(files::helm(cpu), pins).await
    }

    async fn part(&self, file: files::File, pins: &Pins) -> Result<Part, Error> {
        let site = self.files_site()?;
        let sha256 = match pins.get(&file.name) {
            Some(pinned) => pinned.clone(),
            None => checksums::fetch(&format!("{site}{}", file.checksums), &file.name).await?,
        };
        let url = Some(format!("{site}{}", file.name));
        Ok(Part { name: file.name, sha256, url, form: file.form })
    }

    /// Downloads and checks the files and images for `cpus`, and replaces `out` in one step.
    pub async fn write_bundle(
        &self,
        cpus: &[Cpu],
        agents: &BTreeMap<Cpu, Vec<u8>>,
        pins: &Pins,
        cache_dir: &Path,
        out: &Path,
        progress: &dyn Fn(&str),
    ) -> Result<(), Error> {
        let (cache, versions) = (Cache::new(cache_dir), self.versions()?);
        let registry = Registry::new(self.images_mirror.as_deref(), &cache)?;
        let mut software = Vec::new();
        for cpu in Cpu::ALL.into_iter().filter(|cpu| cpus.contains(cpu)) {
            progress(&format!("fetching Kubernetes {} and containerd for {cpu}", self.kubernetes));
            let mut parts = self.parts(cpu, pins).await?;
            parts.push(self.helm(cpu, pins).await?);
            let files = try_join_all(parts.iter().map(|part| fetch(&cache, part, pins))).await?;
            let mut images = Vec::new();
            for (repository, tag) in files::images(&self.kubernetes, versions) {
                progress(&format!("pulling {repository}:{tag} for {cpu}"));
                images.push(registry.pull(repository, &tag, cpu).await?);
            }
            software.push((cpu, parts.into_iter().zip(files), images));
        }

        progress(&format!("writing {}", out.display()));
        let mut bundle = NewBundle::new(self.release()?, versions.sandbox_image());
        let (agents, cache_dir, out) = (agents.clone(), cache_dir.to_owned(), out.to_owned());
        unblock(move || {
            let scratch = tempfile::tempdir_in(cache_dir)?;
            for (cpu, files, images) in software {
                for (part, file) in files {
                    bundle.add(cpu, &part.name, part.form, &file)?;
                }
                let name = format!("images-{cpu}.tar");
                let archive = scratch.path().join(&name);
                write_archive(&images, &archive)?;
                bundle.add(cpu, &name, Form::Images, &archive)?;
            }
            bundle.write(&agents, &out)
        })
        .await
    }

    fn versions(&self) -> Result<&'static UpstreamRelease, Error> {
        UpstreamRelease::find(&self.kubernetes)
            .ok_or_else(|| Error::UnsupportedVersion(self.kubernetes.clone()))
    }

    /// What goes before `HOST/PATH`.
    fn files_site(&self) -> Result<String, Error> {
        let Some(mirror) = &self.files_mirror else { return Ok("https://".to_owned()) };
        Ok(format!("{}/", parse_mirror("files", mirror)?.as_str().trim_end_matches('/')))
    }
}

async fn fetch(cache: &Cache, part: &Part, pins: &Pins) -> Result<PathBuf, Error> {
    let url = part.url.clone().expect("upstream's parts have a URL");
    match cache.fetch(&Download { url, sha256: part.sha256.to_string() }).await {
        Err(Error::Checksum { url, expected, actual }) if pins.contains_key(&part.name) => {
            Err(Error::Pin { url, pinned: expected, actual })
        }
        result => result,
    }
}

fn parse_mirror(key: &'static str, text: &str) -> Result<Url, Error> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let problem = match url {
        None => "is not an HTTP or HTTPS address",
        // Addresses are shown in errors, here and on nodes.
        Some(url) if !url.username().is_empty() || url.password().is_some() => {
            "may not hold a user name or password"
        }
        Some(url) if url.query().is_some() || url.fragment().is_some() => {
            "may not hold a query or a fragment"
        }
        Some(url) => return Ok(url),
    };
    Err(Error::Mirror { key, problem })
}
