//! Server-side apply and pruning.

use kubewright_lab::Cluster;

use super::{assert_applies, exists, kubectl, planned, set_addons};
use crate::assert_contains;

/// Each comes before what it needs.
const MENU: &str = "\
{apiVersion: example.com/v1, kind: Dish, metadata: {name: soup, namespace: cafe}}
---
{apiVersion: v1, kind: Secret, metadata: {name: recipe, namespace: cafe}, stringData: {a: salt, b: dill}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {added: 'yes'}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: cafe}}
";
const DISHES: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: dishes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Dish, plural: dishes}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";

pub(super) fn change_mend_and_prune(cluster: &Cluster) {
    let recipe = || kubectl(cluster, "-ncafe get secret/recipe -ojsonpath={.data}");
    kubectl(cluster, "create configmap theirs --from-literal=own=1");
    cluster.write("menu.yaml", MENU);
    cluster.write("dishes.yaml", DISHES);
    set_addons(cluster, "{manifests: [menu.yaml, dishes.yaml]}");
    cluster.apply();
    assert_eq!(planned(cluster), [""; 0]);
    assert!(exists(cluster, "-ncafe dish/soup"));

    cluster.write("menu.yaml", &MENU.replace(", b: dill", ""));
    assert_applies(cluster, &["update manifests: Secret cafe/recipe has changed"]);
    assert_eq!(recipe(), r#"{"a":"c2FsdA=="}"#);
    kubectl(cluster, r#"-ncafe patch secret/recipe -p{"stringData":{"a":"sugar"}}"#);
    kubectl(cluster, "-ncafe delete dish/soup");
    assert_applies(
        cluster,
        &["update manifests: Dish cafe/soup is missing, Secret cafe/recipe was edited"],
    );
    assert_eq!(recipe(), r#"{"a":"c2FsdA=="}"#);

    let closed = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed}, spec: {podSelector: {}, ingress: []}}";
    cluster.write("menu.yaml", &format!("{MENU}---\n{closed}"));
    cluster.apply();
    kubectl(cluster, r#"patch networkpolicy/closed --type=merge -p{"spec":{"ingress":[{}]}}"#);
    assert_applies(cluster, &["update manifests: NetworkPolicy default/closed was edited"]);

    cluster.write("menu.yaml", &MENU.replace("stringData", "stringDate"));
    let refusal = cluster.kubewright("apply --yes").with_code(1).stderr;
    assert_contains(&refusal, "the API refuses Secret cafe/recipe");

    set_addons(cluster, "{manifests: [dishes.yaml]}");
    cluster.apply();
    assert!(!exists(cluster, "namespace/cafe"));
    assert_eq!(kubectl(cluster, "get configmap/theirs -ojsonpath={.data.own}"), "1");
    set_addons(cluster, "{}");
    assert_contains(&cluster.kubewright("apply --yes").with_code(1).stderr, "--allow-destroy");
    cluster.kubewright("apply --yes --allow-destroy").output();
    assert!(!exists(cluster, "crd/dishes.example.com"));
    assert_eq!(planned(cluster), [""; 0]);
}
