//! A file server on loopback, laid out as upstream's sites are.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use kubewright_artifacts::Upstream;
use kubewright_node::{Cpu, Digest};
use kubewright_spec::versions::{HELM, UpstreamRelease};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

pub(crate) struct Site {
    pub(crate) url: String,
    kubernetes: String,
    /// By `HOST/PATH`.
    pub(crate) files: Arc<Mutex<BTreeMap<String, String>>>,
}

/// The official addresses of kubeadm, kubelet, kubectl, containerd, runc and the CNI plugins.
pub(crate) fn addresses(kubernetes: &str, cpu: Cpu) -> [String; 6] {
    let UpstreamRelease { containerd: c, runc: r, cni_plugins: p, .. } =
        UpstreamRelease::find(kubernetes).unwrap();
    let download = "releases/download";
    [
        format!("dl.k8s.io/release/v{kubernetes}/bin/linux/{cpu}/kubeadm"),
        format!("dl.k8s.io/release/v{kubernetes}/bin/linux/{cpu}/kubelet"),
        format!("dl.k8s.io/release/v{kubernetes}/bin/linux/{cpu}/kubectl"),
        format!(
            "github.com/containerd/containerd/{download}/v{c}/containerd-static-{c}-linux-{cpu}.tar.gz"
        ),
        format!("github.com/opencontainers/runc/{download}/v{r}/runc.{cpu}"),
        format!(
            "github.com/containernetworking/plugins/{download}/v{p}/cni-plugins-linux-{cpu}-v{p}.tgz"
        ),
    ]
}

fn helm_address(cpu: Cpu) -> String {
    format!("get.helm.sh/helm-v{HELM}-linux-{cpu}.tar.gz")
}

impl Site {
    pub(crate) async fn start(kubernetes: &str) -> Self {
        #[expect(deprecated, reason = "ring is the one TLS provider of the workspace")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mirror", listener.local_addr().unwrap());
        let files = Arc::new(Mutex::new(published(kubernetes)));
        let site = Self { url, kubernetes: kubernetes.to_owned(), files };
        let served = Arc::clone(&site.files);
        tokio::spawn(async move {
            loop {
                let (mut socket, _) = listener.accept().await.unwrap();
                // A client that met one failure drops its other requests.
                let mut request = BufReader::new(&mut socket).lines();
                let Ok(Some(first)) = request.next_line().await else { continue };
                while request.next_line().await.is_ok_and(|l| l.is_some_and(|l| !l.is_empty())) {}
                let path = first.split(' ').nth(1).and_then(|path| path.strip_prefix("/mirror/"));
                let body = path.and_then(|path| served.lock().unwrap().get(path).cloned());
                let (status, body) = body.map_or((404, String::new()), |body| (200, body));
                let head = format!("connection: close\r\ncontent-length: {}", body.len());
                let response = format!("HTTP/1.1 {status} \r\n{head}\r\n\r\n{body}");
                let _ = socket.write_all(response.as_bytes()).await;
            }
        });
        site
    }

    /// Both mirrors are this site, so that no request can leave the machine.
    pub(crate) fn upstream(&self) -> Upstream {
        let mirror = Some(self.url.clone());
        let kubernetes = self.kubernetes.clone();
        Upstream { kubernetes, files_mirror: mirror.clone(), images_mirror: mirror }
    }

    pub(crate) fn content(address: &str) -> Vec<u8> {
        content(address).into_bytes()
    }
}

fn content(address: &str) -> String {
    format!("the content of {address}")
}

fn published(kubernetes: &str) -> BTreeMap<String, String> {
    let sum = |address: &str| Digest::of_bytes(content(address).as_bytes());
    let line =
        |address: &str| format!("{}  {}\n", sum(address), address.rsplit_once('/').unwrap().1);
    let mut files = BTreeMap::new();
    for addresses in Cpu::ALL.map(|cpu| addresses(kubernetes, cpu)) {
        files.extend(addresses.iter().map(|address| (address.clone(), content(address))));
        let [kubernetes @ .., containerd, _, plugins] = &addresses;
        for program in kubernetes {
            files.insert(format!("{program}.sha256"), sum(program).to_string());
        }
        files.insert(format!("{containerd}.sha256sum"), line(containerd));
        files.insert(format!("{plugins}.sha256"), line(plugins));
    }
    for helm in Cpu::ALL.map(helm_address) {
        files.extend([(format!("{helm}.sha256sum"), line(&helm)), (helm.clone(), content(&helm))]);
    }
    let [amd64, arm64] = Cpu::ALL.map(|cpu| addresses(kubernetes, cpu)[4].clone());
    let signed = format!(
        "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{}{}-----BEGIN PGP SIGNATURE-----\n\n\
         c2lnbmVk\n-----END PGP SIGNATURE-----\n",
        line(&amd64),
        line(&arm64)
    );
    files.insert(amd64.replace("runc.amd64", "runc.sha256sum"), signed);
    files
}
