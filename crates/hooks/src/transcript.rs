//! Reads the output of Ansible's default callback, the only one in ansible-core that tells of
//! every task as it starts, and of every host's result.

use std::collections::{BTreeMap, BTreeSet};

use kubewright_node::{Failure, LogTail, NodeName};
use serde_json::Value;

const LOG_LINES: usize = 20;
const LINE_CHARACTERS: usize = 300;
const RESULTS: [&str; 5] = ["ok", "changed", "skipping", "failed", "fatal"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Run,
    Check,
}

#[derive(Default)]
pub(crate) struct Transcript {
    task: String,
    hosts: BTreeMap<String, Host>,
    /// Of the latest result.
    last_host: String,
    /// The hosts of the latest play, or of its latest batch.
    batch: BTreeSet<String>,
    has_recap: bool,
    /// Ansible gave up on the rest of the playbook, for all hosts.
    gave_up: bool,
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "Ansible reports each of them apart")]
struct Host {
    log: Vec<String>,
    changes: Vec<String>,
    /// Rescued ones are among them, so only the recap tells whether the host failed.
    faults: Vec<Fault>,
    was_unreachable: bool,
    is_unreachable: bool,
    in_recap: bool,
    failed: bool,
    /// By its own failure or by another's.
    stopped: bool,
}

struct Fault {
    task: String,
    result: Value,
}

impl Transcript {
    pub(crate) fn read(&mut self, line: &str, progress: &dyn Fn(&str)) {
        let banner = line.trim_end_matches('*').trim_end();
        if let Some(task) =
            banner.strip_prefix("TASK [").or(banner.strip_prefix("RUNNING HANDLER ["))
        {
            task.strip_suffix(']').unwrap_or(task).clone_into(&mut self.task);
            progress(&self.task);
        } else if banner == "PLAY RECAP" {
            self.has_recap = true;
        } else if banner == "PLAY" || banner.starts_with("PLAY [") {
            self.batch.clear();
        } else if banner == "NO MORE HOSTS LEFT" {
            self.gave_up = true;
        } else if line == "...ignoring" {
            if let Some(host) = self.hosts.get_mut(&self.last_host) {
                host.faults.retain(|fault| fault.task != self.task || fault.is_unreachable());
            }
        } else if let Some((status, rest)) = line.split_once(": [")
            && RESULTS.contains(&status)
        {
            self.read_result(status, rest);
        } else if self.has_recap
            && let Some((name, counts)) = line.split_once(" : ok=")
        {
            let host = self.hosts.entry(name.trim().to_owned()).or_default();
            host.in_recap = true;
            host.failed = !counts.contains(" failed=0") || !counts.contains(" unreachable=0");
        }
    }

    /// `rest` is like `node -> delegate]: FAILED! => {...}`.
    fn read_result(&mut self, status: &str, rest: &str) {
        rest.split([' ', ']']).next().unwrap_or_default().clone_into(&mut self.last_host);
        self.batch.insert(self.last_host.clone());
        let host = self.hosts.entry(self.last_host.clone()).or_default();
        // Items and the results of sound tasks stay out of the log: they may hold secrets.
        let entry = format!("{status}: {}", self.task);
        if host.log.last() != Some(&entry) {
            host.log.push(entry);
        }
        if status == "changed" && host.changes.last() != Some(&self.task) {
            host.changes.push(self.task.clone());
        }
        if status == "ok" || status == "changed" {
            host.is_unreachable = false;
        } else if status != "skipping" {
            let mut starts = rest.match_indices(" => ").map(|(at, arrow)| at + arrow.len());
            let result = starts.find_map(|start| serde_json::from_str(&rest[start..]).ok());
            let fault = Fault { task: self.task.clone(), result: result.unwrap_or_default() };
            host.is_unreachable = fault.is_unreachable();
            host.was_unreachable |= host.is_unreachable;
            // What follows a loop's items only sums them up.
            if fault.result.get("results").is_none() || host.faults.is_empty() {
                host.faults.push(fault);
            }
        }
    }

    pub(crate) fn end<'a>(&mut self, succeeded: bool, stopped: impl Iterator<Item = &'a str>) {
        let stopped: BTreeSet<_> = stopped.map(str::to_owned).collect();
        for (name, host) in &mut self.hosts {
            host.stopped = stopped.contains(name);
        }
        // Ansible plays no further once a whole batch has failed, and does not say so.
        let lost_batch = !self.batch.is_empty() && self.batch.is_subset(&stopped);
        self.gave_up |= lost_batch || (!succeeded && stopped.is_empty());
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.has_recap
    }

    /// The tasks that changed something, if the playbook ran to its end there.
    pub(crate) fn outcome(&self, node: &NodeName, mode: Mode) -> Result<Vec<String>, Failure> {
        let host = self.hosts.get(node.as_str()).filter(|host| host.in_recap);
        if let Some(failure) = host.and_then(|host| host.failure(node, mode)) {
            return Err(failure);
        }
        if self.gave_up || host.is_some_and(|host| host.stopped) {
            let failed = self.hosts.iter().filter(|(_, host)| host.failed);
            let failed: Vec<_> = failed.map(|(name, _)| name.as_str()).collect();
            let place = if failed.is_empty() { "this machine".into() } else { failed.join(", ") };
            let cause = format!(
                "Ansible stopped after a failure on {place}, so {node} may lack some tasks"
            );
            return Err(Failure::permanent(cause).with_hint("mend that failure, and try again"));
        }
        host.map(|host| host.changes.clone()).ok_or_else(|| {
            Failure::permanent(format!("no play of the playbook has a task for {node}"))
                .with_hint("use `hosts: all`, or narrow the hook with `roles` or `pools`")
        })
    }
}

impl Host {
    fn failure(&self, node: &NodeName, mode: Mode) -> Option<Failure> {
        // Despite `ignore_unreachable`: a node may come back from a reboot, but a task that was
        // not checked may hide drift.
        let missed = if mode == Mode::Check { self.was_unreachable } else { self.is_unreachable };
        if !self.failed && !missed {
            return None;
        }
        let fault = self.faults.iter().rfind(|fault| self.failed || fault.is_unreachable());
        let Some(fault) = fault else {
            let failure = Failure::permanent(format!("the playbook failed on {node}"));
            return Some(failure.with_log(tail(self.log.iter().map(String::as_str))));
        };
        let output = ["stdout", "stderr", "module_stdout", "module_stderr"]
            .into_iter()
            .filter_map(|key| fault.result[key].as_str());
        let message = fault.message();
        let whole = Some(message.as_str()).filter(|message| message.contains('\n'));
        let log = self.log.iter().map(String::as_str).chain(output).chain(whole);
        Some(fault.failure(node, &message).with_log(tail(log.flat_map(str::lines))))
    }
}

impl Fault {
    fn is_unreachable(&self) -> bool {
        self.result["unreachable"] == true
    }

    fn message(&self) -> String {
        let keys = ["msg", "reason", "message", "censored"];
        match keys.iter().filter_map(|key| self.result.get(key)).find(|value| **value != "") {
            Some(Value::String(text)) => text.trim().to_owned(),
            Some(other) => other.to_string(),
            None => "Ansible gives no reason".to_owned(),
        }
    }

    fn failure(&self, node: &NodeName, message: &str) -> Failure {
        let task = &self.task;
        if !self.is_unreachable() {
            let why = clip(message.lines().next().unwrap_or_default());
            return Failure::permanent(format!("the task \"{task}\" failed on {node}: {why}"));
        }
        // OpenSSH ends with its verdict.
        let why = clip(message.lines().next_back().unwrap_or_default());
        let cause = format!("Ansible cannot reach {node} for the task \"{task}\": {why}");
        if message.contains("Host key verification failed") {
            Failure::permanent(cause).with_hint("its host key is not the one that is pinned")
        } else if message.contains("Permission denied") {
            Failure::permanent(cause).with_hint("if the key has a passphrase, `ssh-add` it first")
        } else {
            Failure::transient(cause).with_hint(format!(
                "`kubewright ssh {node}` tells more; a key with a passphrase must be in the agent"
            ))
        }
    }
}

pub(crate) fn tail<'a>(lines: impl Iterator<Item = &'a str>) -> LogTail {
    let lines: Vec<_> = lines.filter(|line| !line.trim().is_empty()).collect();
    let lines = lines[lines.len().saturating_sub(LOG_LINES)..].iter().copied().map(clip).collect();
    LogTail { source: "ansible-playbook".to_owned(), lines }
}

fn clip(line: &str) -> String {
    line.trim_end().chars().take(LINE_CHARACTERS).collect()
}
