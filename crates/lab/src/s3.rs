//! A real S3 server on loopback: `weed`, from the conda-forge package `seaweedfs`.

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Running, eventually};

/// Each has a port for HTTP and one for gRPC.
const SERVICES: [&str; 4] = ["master", "volume", "filer", "s3"];
const MASTER: usize = 0;
const FILER: usize = 2;
const GATEWAY: usize = 3;

/// The bit for a folder in Go's file modes.
const FOLDER: u64 = 1 << 31;

/// It is stopped, and its data removed, when this is dropped.
pub struct S3 {
    server: Child,
    ports: [[u16; 2]; 4],
    folder: TempDir,
}

impl S3 {
    /// It exists from the start.
    pub const BUCKET: &str = "states";
    pub const ACCESS_KEY: &str = "lab-access-key";
    pub const SECRET_KEY: &str = "lab-secret-key";

    pub fn start() -> Self {
        let folder = TempDir::new().expect("there is room for a folder");
        let identity = json!({
            "name": "lab",
            "credentials": [{"accessKey": Self::ACCESS_KEY, "secretKey": Self::SECRET_KEY}],
            "actions": ["Admin"],
        });
        let identities = json!({"identities": [identity]}).to_string();
        std::fs::write(folder.path().join("s3.json"), identities).expect("the folder is ours");
        let log = File::create(folder.path().join("log")).expect("the folder is ours");

        let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port is free");
        let port = |listener: TcpListener| listener.local_addr().expect("it is bound").port();
        let ports = SERVICES.map(|_| [bind(), bind()]).map(|pair| pair.map(port));
        let mut command = Command::new("weed");
        command
            .args(["-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"])
            .args(["-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=16"])
            .args(["-volume.max=64", "-volume.minFreeSpace=16MiB", "-filer.localSocket=filer.sock"])
            .args(["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"]);
        // With a timeout, it sometimes keeps a finished connection open for that long.
        command.arg("-s3.idleTimeout=0");
        for (service, [http, grpc]) in SERVICES.into_iter().zip(ports) {
            command.arg(format!("-{service}.port={http}"));
            command.arg(format!("-{service}.port.grpc={grpc}"));
        }
        let server = command
            .current_dir(folder.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()
            .expect("`weed` is on PATH; it comes with the conda-forge package seaweedfs");

        let mut s3 = Self { server, ports, folder };
        s3.await_bucket();
        s3
    }

    pub fn address(&self) -> std::net::SocketAddr {
        (Ipv4Addr::LOCALHOST, self.ports[GATEWAY][0]).into()
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address())
    }

    /// The keys of the objects under a prefix such as `a/b`, seen from behind the S3 gateway.
    pub fn keys(&self, prefix: &str) -> Vec<String> {
        let root = format!("/buckets/{}/", Self::BUCKET);
        let listing = match self.filer("GET", &format!("{root}{prefix}/"), "") {
            Err(answer) if answer.contains("error: 404") => return Vec::new(),
            listing => listing.expect("the filer lists"),
        };
        let listing: Value = serde_json::from_str(&listing).expect("a listing is JSON");
        let keys_of = |entry: &Value| {
            let path = entry["FullPath"].as_str().and_then(|path| path.strip_prefix(&root));
            let key = path.expect("it is in the bucket");
            let is_folder = entry["Mode"].as_u64().is_some_and(|mode| mode & FOLDER != 0);
            if is_folder { self.keys(key) } else { vec![key.to_owned()] }
        };
        listing["Entries"].as_array().into_iter().flatten().flat_map(keys_of).collect()
    }

    /// The filer needs no signature. A first file makes the bucket, and shows that it can be filled.
    fn await_bucket(&mut self) {
        let file = format!("/buckets/{}/first", Self::BUCKET);
        let grow = format!("/vol/grow?collection={}&count=7", Self::BUCKET);
        eventually(|| {
            if let Ok(Some(status)) = self.server.try_wait() {
                let log = std::fs::read_to_string(self.folder.path().join("log"));
                panic!("weed ended with {status}:\n{}", log.unwrap_or_default());
            }
            request(self.ports[GATEWAY][0], "GET", "/status", "")?;
            // A new server makes its second volume only after 15 s, which a write would not wait for.
            request(self.ports[MASTER][0], "GET", &grow, "")?;
            self.filer("PUT", &file, "text")?;
            self.filer("DELETE", &file, "")
        });
    }

    fn filer(&self, method: &str, path: &str, body: &str) -> Result<String, String> {
        request(self.ports[FILER][0], method, path, body)
    }
}

/// The body of a success, or else curl's complaint.
fn request(port: u16, method: &str, path: &str, body: &str) -> Result<String, String> {
    let mut curl = Command::new("curl");
    curl.args(["--disable", "--silent", "--show-error", "--fail", "--noproxy", "*"])
        .args(["--request", method, "--header", "Accept: application/json", "--data-raw", body])
        .arg(format!("http://127.0.0.1:{port}{path}"));
    Running::start(&mut curl, "").wait().result()
}

impl Drop for S3 {
    fn drop(&mut self) {
        let _ = (self.server.kill(), self.server.wait());
        // No option moves these.
        for (service, [_, grpc]) in SERVICES.into_iter().zip(self.ports) {
            let _ = std::fs::remove_file(format!("/tmp/seaweedfs-{service}-grpc-{grpc}.sock"));
        }
    }
}
