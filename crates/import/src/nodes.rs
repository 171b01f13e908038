//! Gives each machine its name, its role and its pool.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use kubewright_node::Failure;
use kubewright_spec::MAX_CONTROL_PLANES;
use serde_json::{Value, json};

use crate::MAX_NODES;
use crate::definition::{Definition, Machine};

/// Lower-case letters, digits, dashes and what `also` has, with none but the first two at an end.
pub(crate) fn slug(text: &str, also: &str) -> String {
    let plain = |c: char| {
        if c.is_ascii_alphanumeric() || also.contains(c) { c.to_ascii_lowercase() } else { '-' }
    };
    text.chars().map(plain).collect::<String>().trim_matches(['-', '.']).to_owned()
}

fn name_of(machine: &Machine) -> &str {
    machine.name.as_deref().unwrap_or(&machine.login.address)
}

fn names<'a>(machines: impl IntoIterator<Item = &'a Machine>) -> String {
    machines.into_iter().map(name_of).collect::<Vec<_>>().join(", ")
}

fn commonest<'a>(
    values: impl DoubleEndedIterator<Item = Option<&'a String>> + Clone,
) -> Option<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for value in values.clone() {
        *counts.entry(value).or_default() += 1;
    }
    values.rev().max_by_key(|value| counts[value])?.cloned()
}

pub(crate) fn seat(definition: &mut Definition, path: &Path) -> Result<(), Failure> {
    let mut machines = std::mem::take(&mut definition.machines);
    let flaw = |what: &str| Failure::permanent(format!("{} has {what}", path.display()));
    if machines.is_empty() {
        return Err(flaw("no hosts"));
    } else if machines.len() > MAX_NODES {
        return Err(flaw(&format!("more than {MAX_NODES} hosts")));
    } else if machines.iter().all(|own| !own.is_control_plane) {
        return Err(flaw("no control plane").with_hint("give at least one host that role"));
    }
    rename(&mut machines, definition);
    choose_control_planes(&mut machines, definition);
    let user = login(&machines, definition);
    let host = |machine: &Machine| {
        let login = &machine.login;
        let mut host = json!({
            "name": machine.name,
            "address": login.address,
            "privateAddress": machine.private_address.as_ref().filter(|own| **own != login.address),
            "port": login.unusual_port(),
            "user": login.user.as_ref().filter(|_| login.user != user),
        });
        host.as_object_mut().expect("it is a map").retain(|_, value| !value.is_null());
        host
    };
    let (control_planes, workers): (Vec<_>, Vec<_>) =
        machines.iter().partition(|own| own.is_control_plane);
    definition.set(
        &["controlPlane", "hosts"],
        control_planes.iter().copied().map(host).collect::<Value>(),
    );
    mark_control_planes(&control_planes, !workers.is_empty(), definition);

    // A pool's nodes have the same labels and taints.
    let mut pools: Vec<Vec<&Machine>> = Vec::new();
    for worker in workers {
        match pools
            .iter_mut()
            .find(|pool| (&pool[0].labels, &pool[0].taints) == (&worker.labels, &worker.taints))
        {
            Some(pool) => pool.push(worker),
            None => pools.push(vec![worker]),
        }
    }
    for (pool, place) in pools.iter().zip(1..) {
        let name = if place == 1 { "workers".to_owned() } else { format!("workers{place}") };
        definition
            .set(&["pools", &name, "hosts"], pool.iter().copied().map(host).collect::<Value>());
        definition.set(&["pools", &name, "labels"], json!(pool[0].labels));
        definition.set(&["pools", &name, "taints"], json!(pool[0].taints));
    }
    Ok(())
}

fn rename(machines: &mut [Machine], definition: &mut Definition) {
    let mut taken = BTreeSet::new();
    for machine in machines {
        let (old, plain) = (name_of(machine), slug(name_of(machine), "."));
        let mut choices = [plain.clone()]
            .into_iter()
            .chain((2..=MAX_NODES).map(|place| format!("{plain}-{place}")));
        let new =
            choices.find(|own| !taken.contains(own)).expect("there are no more hosts than that");
        if new != old {
            definition.note(format!("The host {old} is named {new}."));
        }
        taken.insert(new.clone());
        machine.name = Some(new);
    }
}

fn choose_control_planes(machines: &mut [Machine], definition: &mut Definition) {
    let apart: Vec<_> =
        machines.iter().filter(|own| own.has_etcd && !own.is_control_plane).collect();
    if !apart.is_empty() {
        definition.note(format!(
            "etcd runs on the control planes, so these hosts of it are now workers: {}.",
            names(apart)
        ));
    }
    let mut control_planes: Vec<_> =
        machines.iter_mut().filter(|own| own.is_control_plane).collect();
    let count = control_planes.len();
    let kept = (count - 1 + count % 2).min(MAX_CONTROL_PLANES as usize);
    if kept < count {
        let others = names(control_planes[kept..].iter().map(|own| &**own));
        definition.note(format!("There can be 1, 3, 5 or 7 control planes, and not {count}, so these are now workers: {others}."));
    }
    for machine in &mut control_planes[kept..] {
        machine.is_control_plane = false;
    }
}

/// Gives the usual user.
fn login(machines: &[Machine], definition: &mut Definition) -> Option<String> {
    let user = commonest(machines.iter().map(|own| own.login.user.as_ref()));
    let key = commonest(machines.iter().filter_map(|own| own.login.key.as_ref()).map(Some));
    for machine in machines {
        if let Some(own) = machine.login.key.as_ref().filter(|_| machine.login.key != key) {
            definition.note(format!(
                "{} had its own key, {own}. Name that in ~/.ssh/config, or add it to your agent.",
                name_of(machine)
            ));
        }
    }
    definition.set(&["access", "ssh", "user"], user.clone());
    definition.set(&["access", "ssh", "key"], key);
    user
}

/// They all get the same, so only what each of them had is kept.
fn mark_control_planes(all: &[&Machine], has_workers: bool, definition: &mut Definition) {
    let (mut labels, mut taints) = (all[0].labels.clone(), all[0].taints.clone());
    labels.retain(|key, value| all.iter().all(|own| own.labels.get(key) == Some(value)));
    taints.retain(|taint| all.iter().all(|own| own.taints.contains(taint)));
    for machine in all {
        let own = machine
            .labels
            .iter()
            .filter(|(key, _)| !labels.contains_key(*key))
            .map(|(key, value)| format!("{key}={value}"));
        let lost: Vec<_> = own.chain(machine.taints.difference(&taints).cloned()).collect();
        if !lost.is_empty() {
            definition.note(format!(
                "Control planes share their labels and taints, so {} loses {}.",
                name_of(machine),
                lost.join(", ")
            ));
        }
    }
    definition.set(&["controlPlane", "labels"], json!(labels));
    definition.set(&["controlPlane", "taints"], json!(taints));
    let idle: Vec<_> = all.iter().copied().filter(|own| !own.runs_pods).collect();
    let run_pods = idle.len() < all.len();
    definition.set(&["controlPlane", "schedulable"], (run_pods && has_workers).then_some(true));
    if (run_pods || !has_workers) && !idle.is_empty() {
        definition.note(format!("These control planes now run pods too: {}.", names(idle)));
    }
}
