//! What the labs of all clouds share: the Python process that plays the cloud, and its faults.

mod faults;
mod machines;

use std::fs::File;
use std::io::{BufRead as _, BufReader, Write as _};
use std::os::unix::fs::MetadataExt as _;
use std::os::unix::process::CommandExt as _;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::faults::{Call, Faults, Refusal, Throttle, When};
pub use self::machines::Source;
use crate::cluster::is_kept;
use crate::{docker, text};

pub(crate) const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/cloud");

/// A module of `cloud/cloudlab`, running in a network namespace with no route out.
pub(crate) struct Server {
    line: Mutex<(Child, BufReader<ChildStdout>)>,
    folder: TempDir,
    /// Of its containers, if it has machines.
    label: Option<String>,
}

impl Server {
    pub(crate) fn start(module: &str) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let mut command = Command::new("unshare");
        if std::fs::metadata(&folder).expect("it was just made").uid() != 0 {
            command.arg("--map-root-user");
        }
        let outside = std::fs::read_link("/proc/self/ns/net").expect("this is Linux");
        let mut child = command
            .arg("--net")
            .arg(python())
            .args(["-B", "-m", module])
            .current_dir(&folder)
            .env_clear()
            .envs(std::env::vars().filter(|(name, _)| name.starts_with("DOCKER_")))
            .env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default()))
            .env("HOME", folder.path())
            .env("TMPDIR", folder.path())
            .env("PYTHONPATH", SOURCE)
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("LAB_OUTER_NAMESPACE", outside)
            // Ctrl-C ends the test alone, and the server then tidies up.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(folder.path().join("log")).expect("the folder takes files"))
            .spawn()
            .expect("`unshare` is on PATH");
        let replies = BufReader::new(child.stdout.take().expect("it is piped"));
        Self { line: Mutex::new((child, replies)), folder, label: None }
    }

    pub(crate) fn take_calls(&self) -> Vec<Call> {
        let calls = self.ask("take_calls", &json!({}));
        calls.as_array().into_iter().flatten().map(Call::from_json).collect()
    }

    pub(crate) fn set_faults(&self, faults: &Faults) {
        self.ask("set_faults", &json!({"settings": faults.to_json()}));
    }

    /// Fails if the server itself is at fault.
    #[track_caller]
    pub(crate) fn try_ask(&self, command: &str, arguments: &Value) -> Result<Value, String> {
        let text = self.exchange(command, arguments);
        let Ok(mut reply) = serde_json::from_str::<Value>(&text) else {
            let log = std::fs::read_to_string(self.folder.path().join("log"));
            panic!("the lab has ended:\n{}", log.unwrap_or_default());
        };
        if let Some(defect) = reply["defect"].as_str() {
            panic!("the lab failed at {command}:\n{defect}");
        }
        match reply["error"].as_str() {
            Some(error) => Err(error.to_owned()),
            None => Ok(reply["value"].take()),
        }
    }

    #[track_caller]
    pub(crate) fn ask(&self, command: &str, arguments: &Value) -> Value {
        match self.try_ask(command, arguments) {
            Ok(value) => value,
            Err(error) => panic!("{arguments}\n{error}"),
        }
    }

    /// Gives no text if the server has ended.
    fn exchange(&self, command: &str, arguments: &Value) -> String {
        let (child, replies) = &mut *self.line.lock().unwrap_or_else(PoisonError::into_inner);
        let request = format!("{}\n", json!({"command": command, "arguments": arguments}));
        let mut reply = String::new();
        let _ = child.stdin.as_mut().expect("it is piped").write_all(request.as_bytes());
        let _ = replies.read_line(&mut reply);
        reply
    }
}

impl Drop for Server {
    #[expect(clippy::print_stderr, reason = "the test has already failed, and this may be why")]
    fn drop(&mut self) {
        // What the lab does not implement, and where it crashed.
        let reply: Value = self.exchange("take_defects", &json!({})).parse().unwrap_or_default();
        let defects = strings(&reply["value"]).join("\n");
        if is_kept() {
            self.folder.disable_cleanup(true);
            eprintln!("The lab is kept: {}", self.exchange("keep", &json!({})));
        } else {
            // This closes its input, at which it ends.
            let _ = self.line.get_mut().unwrap_or_else(PoisonError::into_inner).0.wait();
            // It has removed them itself, unless it crashed.
            if let Some(label) = &self.label {
                docker::remove_labelled(label);
                docker::remove_labelled_images(label);
            }
        }
        if !defects.is_empty() {
            assert!(std::thread::panicking(), "the lab could not answer:\n{defects}");
            eprintln!("The lab could not answer:\n{defects}");
        }
    }
}

/// That of the virtual environment with moto, wherever it is on `PATH`.
pub(crate) fn python() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let has_moto = |folder: &PathBuf| Path::exists(&folder.join("moto_server"));
    let folder = std::env::split_paths(&path).find(has_moto);
    folder.expect("moto's virtual environment is on PATH; `cargo xtask` makes it").join("python3")
}

pub(crate) fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().map(text).collect()
}
