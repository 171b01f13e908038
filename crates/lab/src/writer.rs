//! A client that writes numbered `ConfigMap`s, and knows which writes were acknowledged.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::{Cluster, Running};

const PAUSE: Duration = Duration::from_millis(400);

pub struct Writer {
    label: String,
    stop: Sender<()>,
    /// Gives the acknowledged names, and the longest time between two of them.
    thread: JoinHandle<(BTreeSet<String>, Duration)>,
}

impl Writer {
    /// It uses curl, which costs a tenth of what kubectl does.
    pub fn start(cluster: &Cluster, label: &str) -> Self {
        let view = cluster.kubectl(&["config", "view", "--raw", "--minify", "-ojson"]).output();
        let view: Value = serde_json::from_str(&view).expect("kubectl prints JSON");
        let (server, user) = (&view["clusters"][0]["cluster"], &view["users"][0]["user"]);
        for (file, data) in [
            ("ca.pem", &server["certificate-authority-data"]),
            ("client.pem", &user["client-certificate-data"]),
            ("client.key", &user["client-key-data"]),
        ] {
            let data = data.as_str().expect("the kubeconfig has it");
            cluster.write(
                file,
                &Running::start(Command::new("base64").arg("-d"), data).wait().output(),
            );
        }
        let server = server["server"].as_str().expect("the kubeconfig names a server");
        let url = format!("{server}/api/v1/namespaces/default/configmaps");
        let (folder, own, (stop, stopped)) = (cluster.path(""), label.to_owned(), channel());
        let thread = std::thread::spawn(move || {
            let (mut written, mut last, mut gap) =
                (BTreeSet::new(), Instant::now(), Duration::ZERO);
            for number in 0..u32::MAX {
                let name = format!("{own}-{number}");
                if create(
                    &folder,
                    &url,
                    &json!({"metadata": {"name": name, "labels": {"writer": own}}}),
                ) {
                    written.insert(name);
                    gap = gap.max(std::mem::replace(&mut last, Instant::now()).elapsed());
                }
                if stopped.recv_timeout(PAUSE) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
            (written, gap.max(last.elapsed()))
        });
        Self { label: label.to_owned(), stop, thread }
    }

    /// Fails if an acknowledged write is lost. Gives the longest time without one.
    #[track_caller]
    pub fn finish(self, cluster: &Cluster) -> Duration {
        drop(self.stop);
        let (written, gap) = self.thread.join().expect("the writer does not panic");
        let selector = format!("--selector=writer={}", self.label);
        let stored = cluster.kubectl(&["get", "configmaps", &selector, "-oname"]).output();
        let stored = stored.lines().map(|line| line.replace("configmap/", "")).collect();
        assert!(written.len() > 10, "only {written:?} were written");
        assert_eq!(&written - &stored, BTreeSet::new(), "acknowledged writes are lost");
        gap
    }
}

fn create(folder: &Path, url: &str, object: &Value) -> bool {
    let mut curl = Command::new("curl");
    curl.current_dir(folder)
        .args(["--disable", "--silent", "--fail", "--noproxy", "*", "--max-time", "2"])
        .args(["--cacert", "ca.pem", "--cert", "client.pem", "--key", "client.key"])
        .args(["--json", &object.to_string(), url]);
    curl.output().expect("curl is installed").status.success()
}
