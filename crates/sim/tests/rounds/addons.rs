//! Charts, presets and manifests.

use kubewright_node::addons::{Drift, Installed, ReleaseId};
use kubewright_node::{Fact, Section};
use kubewright_plan::{Impact, Refusal};
use kubewright_sim::Sim;

use crate::{FILE, applied, assert_settled, refused, steps, survives_every_crash};

const ADDONS: &str = "
network: {plugin: cilium}
addons:
  manifests: [Namespace/x/shop, ConfigMap/shop/menu, PersistentVolumeClaim/default/stock]
  charts: {till: {chart: 'oci://charts.example/till', namespace: shop, values: {size: 1}}}
";

fn furnished() -> Sim {
    applied(&format!("{FILE}{ADDONS}"))
}

fn installed(sim: &mut Sim) -> &mut Installed {
    let Fact::Present(installed) = &mut sim.cloud.objects().installed else { panic!("none") };
    installed
}

fn only_step(sim: &mut Sim) -> (Impact, String) {
    let [step] = &sim.plan().expect("there is a plan")[..] else { panic!("{:?}", steps(sim)) };
    (step.impact, format!("{step}: {}", step.detail))
}

#[test]
fn the_pod_network_comes_before_the_waits_for_nodes_and_the_rest_after() {
    let steps = steps(&mut Sim::new(&format!("{FILE}{ADDONS}")));
    let place = |part| steps.iter().position(|step| step.contains(part)).expect(part);
    let order = ["/cilium", "wait for node", "wait for addon coredns", "manifests", "shop/till"];
    assert!(order.map(place).is_sorted(), "{steps:?}");
}

#[test]
fn a_crash_among_the_addons_is_resumed() {
    let mut start = furnished();
    start.edit("{till: {", "{a: {chart: 'oci://a/a'}, b: {chart: 'oci://a/b'}, c: {");
    start.edit("shop/menu", "shop/card");
    survives_every_crash(&start, Sim::apply_with, Sim::apply);
}

#[test]
fn a_plan_names_what_has_changed_or_drifted() {
    let sim = &mut furnished();
    assert_settled(sim);
    sim.edit("shop/menu", "shop/menu/2");
    assert_eq!(only_step(sim).1, "update manifests demo: ConfigMap shop/menu has changed");
    sim.apply().unwrap();
    installed(sim).objects[0].finding.drift = Some(Drift::Missing);
    assert_eq!(only_step(sim).1, "update manifests demo: Namespace shop is missing");
    installed(sim).objects[0].finding.drift = Some(Drift::Unknown("a webhook is down".into()));
    sim.edit("size: 1", "size: 2");
    assert_eq!(
        only_step(sim).1,
        "update chart shop/till: its chart, version or values have changed"
    );
}

#[test]
fn pruning_spares_a_namespace_in_use_and_what_was_there_and_asks_before_data_goes() {
    let sim = &mut furnished();
    installed(sim).objects[1].is_borrowed = true;
    sim.edit("Namespace/x/shop, ConfigMap/shop/menu, ", "");
    let details: Vec<_> = sim.plan().unwrap().into_iter().map(|step| step.detail).collect();
    assert_eq!(details, ["leave ConfigMap shop/menu as it is", "leave Namespace shop as it is"]);
    sim.apply().unwrap();
    sim.edit("PersistentVolumeClaim/default/stock", "");
    let lost = "delete manifests demo: PersistentVolumeClaim default/stock";
    assert_eq!(only_step(sim), (Impact::Destructive, lost.to_owned()));
}

#[test]
fn a_namespace_goes_only_after_the_releases_in_it() {
    let sim = &mut furnished();
    sim.edit("Namespace/x/shop, ConfigMap/shop/menu, ", "");
    sim.edit("  charts:", "  # charts:");
    assert_eq!(
        steps(sim),
        ["delete manifests demo", "delete chart shop/till", "delete manifests demo"]
    );
    assert_eq!(sim.plan().unwrap()[2].detail, "Namespace shop");
}

#[test]
fn a_release_of_somebody_else_is_not_taken_over() {
    let sim = &mut furnished();
    let theirs = ReleaseId { namespace: "shop".into(), name: "theirs".into() };
    installed(sim).foreign.push(theirs.clone());
    assert_settled(sim);
    sim.edit("{till:", "{theirs:");
    assert_eq!(refused(sim, Sim::apply), [Refusal::ForeignRelease(theirs)]);
}

#[test]
fn the_pod_network_is_never_uninstalled_or_exchanged() {
    let sim = &mut furnished();
    sim.edit("cilium", "calico");
    assert_eq!(refused(sim, Sim::apply), [Refusal::Fixed(Section::Network)]);
    sim.edit("calico", "none");
    assert_settled(sim);
}

#[test]
fn addons_that_cannot_be_listed_are_not_taken_for_absent() {
    let sim = &mut furnished();
    sim.cloud.objects().installed = Fact::Unknown("it takes too long".into());
    assert_eq!(steps(sim), ["wait for addons demo"]);
}
