//! Bundles of upstream's software, with the images in a real registry on loopback.
#![cfg(test)]

#[path = "support/archives.rs"]
mod archives;
#[path = "support/site.rs"]
mod site;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use archives::{bytes_of, images_of};
use kubewright_artifacts::{Bundle, Error, Pins, Upstream, tar_header};
use kubewright_node::{Cpu, Digest, Form};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::manifest::{
    IMAGE_DOCKER_CONFIG_MEDIA_TYPE, IMAGE_DOCKER_LAYER_TAR_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE,
};
use oci_client::{Client, Reference};
use serde_json::{Value, json};
use site::Site;
use tempfile::{TempDir, tempdir};

/// What `kubeadm config images list` prints for 1.34.3, less the registry.
const IMAGES: [&str; 7] = [
    "kube-apiserver:v1.34.3",
    "kube-controller-manager:v1.34.3",
    "kube-scheduler:v1.34.3",
    "kube-proxy:v1.34.3",
    "coredns/coredns:v1.12.1",
    "pause:3.10.1",
    "etcd:3.6.5-0",
];
/// Where the mirror keeps them.
const PREFIX: &str = "mirrors/k8s";

/// A files mirror and an images mirror, with all that a bundle needs.
struct Mirrors {
    site: Site,
    registry: Child,
    address: String,
    client: Client,
    folder: TempDir,
}

impl Mirrors {
    async fn start() -> Self {
        let (site, folder) = (Site::start("1.34.3").await, tempdir().unwrap());
        let config = json!({
            "version": "0.1",
            "log": {"accesslog": {"disabled": true}},
            "storage": {"filesystem": {"rootdirectory": folder.path().join("registry")}},
            "http": {"addr": "127.0.0.1:0"},
        });
        std::fs::write(folder.path().join("config.yml"), config.to_string()).unwrap();
        let mut registry = Command::new("docker-registry")
            .arg("serve")
            .arg(folder.path().join("config.yml"))
            .stderr(Stdio::piped())
            .spawn()
            .expect("docker-registry is on PATH");
        let mut log = BufReader::new(registry.stderr.take().unwrap()).lines().map_while(Result::ok);
        let address = log.find_map(|line| {
            Some(line.split_once("listening on ")?.1.split('"').next()?.to_owned())
        });
        std::thread::spawn(|| log.count());
        let config = ClientConfig { protocol: ClientProtocol::Http, ..ClientConfig::default() };
        let address = address.expect("the registry listens");
        let mirrors = Self { site, registry, address, client: Client::new(config), folder };
        for image in IMAGES {
            // As in upstream's index of the sandbox image, Windows has the same CPU.
            let platforms = [("windows", "amd64"), ("linux", "arm64"), ("linux", "amd64")];
            mirrors.push_index(image, &platforms).await;
        }
        mirrors
    }

    fn reference(&self, image: &str) -> Reference {
        format!("{}/{PREFIX}/{image}", self.address).parse().unwrap()
    }

    async fn push_blob(&self, image: &str, media_type: &str, bytes: Vec<u8>) -> Value {
        let (digest, size) = (digest_of(&bytes), bytes.len());
        self.client.push_blob(&self.reference(image), bytes, &digest).await.unwrap();
        json!({"mediaType": media_type, "digest": digest, "size": size})
    }

    async fn push_manifest(&self, image: &str, manifest: &Value) -> Value {
        // Indented, so that a manifest that was written anew would have another digest.
        let bytes = serde_json::to_vec_pretty(manifest).unwrap();
        let media_type = manifest["mediaType"].as_str().unwrap();
        let pushed =
            json!({"mediaType": media_type, "digest": digest_of(&bytes), "size": bytes.len()});
        let (image, media_type) = (self.reference(image), media_type.parse().unwrap());
        self.client.push_manifest_raw(&image, bytes, media_type).await.unwrap();
        pushed
    }

    /// Gives the tag to one build, and returns its entry for an index.
    async fn push_build(&self, image: &str, os: &str, cpu: &str) -> Value {
        let layers = [tar_of("base", "shared by all"), own_layer(image, os, cpu)];
        let diff_ids = layers.each_ref().map(|layer| digest_of(layer));
        let config = json!({
            "os": os,
            "architecture": cpu,
            "rootfs": {"type": "layers", "diff_ids": diff_ids},
        });
        let config = config.to_string().into_bytes();
        let [base, own] = layers;
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": IMAGE_MANIFEST_MEDIA_TYPE,
            "config": self.push_blob(image, IMAGE_DOCKER_CONFIG_MEDIA_TYPE, config).await,
            "layers": [
                self.push_blob(image, IMAGE_DOCKER_LAYER_TAR_MEDIA_TYPE, base).await,
                self.push_blob(image, IMAGE_DOCKER_LAYER_TAR_MEDIA_TYPE, own).await,
            ],
        });
        let mut entry = self.push_manifest(image, &manifest).await;
        entry["platform"] = json!({"os": os, "architecture": cpu});
        entry
    }

    async fn push_index(&self, image: &str, platforms: &[(&str, &str)]) {
        let mut builds = Vec::new();
        for (os, cpu) in platforms {
            builds.push(self.push_build(image, os, cpu).await);
        }
        let index = json!({
            "schemaVersion": 2,
            "mediaType": IMAGE_MANIFEST_LIST_MEDIA_TYPE,
            "manifests": builds,
        });
        self.push_manifest(image, &index).await;
    }

    fn stored_blob(&self, bytes: &[u8]) -> PathBuf {
        let sha256 = Digest::of_bytes(bytes).to_string();
        let blobs = self.folder.path().join("registry/docker/registry/v2/blobs/sha256");
        blobs.join(&sha256[..2]).join(&sha256).join("data")
    }

    fn upstream(&self) -> Upstream {
        let images_mirror = Some(format!("http://{}/{PREFIX}/", self.address));
        Upstream { images_mirror, ..self.site.upstream() }
    }

    async fn bundle(&self, upstream: &Upstream, cpus: &[Cpu]) -> Result<PathBuf, Error> {
        let agents = BTreeMap::from([(Cpu::Arm64, b"an agent".to_vec())]);
        let (cache, out) = (self.folder.path().join("cache"), self.folder.path().join("out.tar"));
        upstream.write_bundle(cpus, &agents, &Pins::new(), &cache, &out, &|_| {}).await?;
        Ok(out)
    }
}

impl Drop for Mirrors {
    fn drop(&mut self) {
        self.registry.kill().unwrap();
        self.registry.wait().unwrap();
    }
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", Digest::of_bytes(bytes))
}

fn tar_of(name: &str, text: &str) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    let mut header = tar_header(tar::EntryType::Regular, 0o644, text.len() as u64);
    tar.append_data(&mut header, name, text.as_bytes()).unwrap();
    tar.into_inner().unwrap()
}

fn own_layer(image: &str, os: &str, cpu: &str) -> Vec<u8> {
    tar_of("program", &format!("{image} for {os}/{cpu}"))
}

/// The name and top layer of each image in a bundle.
fn images_in(bundle: &Path, cpu: Cpu) -> Vec<(String, Vec<u8>)> {
    let bundle = Bundle::open(bundle).unwrap();
    let part = bundle.parts(cpu).unwrap().iter().find(|part| part.form == Form::Images).unwrap();
    images_of(&bytes_of(&bundle, part))
        .into_iter()
        .map(|(name, mut layers)| (name, layers.pop().unwrap()))
        .collect()
}

#[tokio::test]
async fn a_bundle_holds_upstreams_files_and_images_for_each_cpu() {
    let mirrors = Mirrors::start().await;
    let path = mirrors.bundle(&mirrors.upstream(), &Cpu::ALL).await.unwrap();
    let bundle = Bundle::open(&path).unwrap();
    bundle.verify().unwrap();
    assert_eq!(bundle.cpus(), Cpu::ALL);
    assert_eq!(bundle.release().image_repository, "registry.k8s.io");
    assert_eq!(bundle.sandbox_image(), "registry.k8s.io/pause:3.10.1");
    assert_eq!(bundle.agent(Cpu::Arm64).unwrap().unwrap(), b"an agent");
    for cpu in Cpu::ALL {
        let mut expected = mirrors.upstream().parts(cpu, &Pins::new()).await.unwrap();
        expected.push(mirrors.upstream().helm(cpu, &Pins::new()).await.unwrap());
        for part in &mut expected {
            part.url = None;
            assert_eq!(bytes_of(&bundle, part), Site::content(&part.name));
        }
        assert_eq!(bundle.parts(cpu).unwrap().split_last().unwrap().1, expected);
        let expected = IMAGES.map(|image| {
            (format!("registry.k8s.io/{image}"), own_layer(image, "linux", cpu.as_str()))
        });
        assert_eq!(images_in(&path, cpu), expected);
    }

    // The second one has its layers from the cache, and the prefix as containerd spells it.
    let first = std::fs::read(&path).unwrap();
    std::fs::write(mirrors.stored_blob(&own_layer(IMAGES[0], "linux", "amd64")), "").unwrap();
    let images_mirror = Some(format!("http://{}/v2/{PREFIX}", mirrors.address));
    mirrors.bundle(&Upstream { images_mirror, ..mirrors.upstream() }, &Cpu::ALL).await.unwrap();
    assert!(std::fs::read(path).unwrap() == first);
}

#[tokio::test]
async fn what_a_mirror_lacks_or_has_spoiled_is_named() {
    let mirrors = Mirrors::start().await;
    let (upstream, image) = (mirrors.upstream(), IMAGES[1]);
    let name = mirrors.reference(image).whole();

    let images_mirror = Some(format!("http://{}", mirrors.address));
    let no_prefix = Upstream { images_mirror, ..upstream.clone() };
    let error = mirrors.bundle(&no_prefix, &[Cpu::Amd64]).await.unwrap_err();
    assert_eq!(error.to_string(), format!("cannot pull {}/{}", mirrors.address, IMAGES[0]));
    assert!(error.hint().unwrap().contains("under upstream's name and tag"));

    let layer = own_layer(image, "linux", "arm64");
    std::fs::write(mirrors.stored_blob(&layer), vec![0; layer.len()]).unwrap();
    let error = mirrors.bundle(&upstream, &[Cpu::Arm64]).await.unwrap_err();
    assert_eq!(error.to_string(), format!("cannot pull {name}"));
    let cause = std::error::Error::source(&error).unwrap().to_string();
    assert!(cause.contains(&digest_of(&layer)), "{cause}");

    let lacking = format!("{name} has no build for linux/arm64");
    mirrors.push_index(image, &[("linux", "amd64")]).await;
    assert_eq!(mirrors.bundle(&upstream, &Cpu::ALL).await.unwrap_err().to_string(), lacking);
    // With no index, as `docker push` leaves it.
    mirrors.push_build(image, "linux", "amd64").await;
    assert_eq!(mirrors.bundle(&upstream, &Cpu::ALL).await.unwrap_err().to_string(), lacking);
    assert!(!mirrors.folder.path().join("out.tar").exists());

    let path = mirrors.bundle(&upstream, &[Cpu::Amd64]).await.unwrap();
    assert_eq!(images_in(&path, Cpu::Amd64)[1].1, own_layer(image, "linux", "amd64"));
}
