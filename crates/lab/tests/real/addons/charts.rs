//! The real Helm.

use kubewright_lab::Cluster;

use super::{assert_applies, exists, kubectl, set_addons};
use crate::assert_contains;

const HELM: &str = "export KUBECONFIG=/etc/kubernetes/admin.conf; PATH=/var/lib/kubewright/tools/linux-amd64:$PATH";
const CHANGED: &str = "update chart: its chart, version or values have changed";
const NOT_OURS: &str = "update chart: its last revision is unfinished, or was made by hand";

fn on_node(cluster: &Cluster, script: &str) {
    cluster.on("control-plane-1", &format!("{HELM}; {script}")).output();
}

fn annotation(cluster: &Cluster, deployment: &str, key: &str) -> String {
    kubectl(
        cluster,
        &format!("get deployment {deployment} -ojsonpath={{.metadata.annotations.{key}}}"),
    )
}

pub(super) fn change_and_mend(cluster: &Cluster) {
    let set = |values: &str| {
        set_addons(
            cluster,
            &format!("{{charts: {{shop: {{chart: ./shop, namespace: shop, values: {values}}}}}}}"),
        );
    };
    kubectl(cluster, "-nshop rollout status deployment/shop --timeout=2m");
    let greeting = r#"a,b=$(id) "{{ c }}""#;
    set(&format!("{{greeting: '{greeting}'}}"));
    assert_applies(cluster, &[CHANGED]);
    assert_eq!(annotation(cluster, "-nshop shop", "greeting"), greeting);

    kubectl(cluster, "-nshop annotate deployment/shop added=by-hand");
    assert_applies(cluster, &[]);
    kubectl(cluster, "-nshop scale deployment/shop --replicas=0");
    assert_applies(cluster, &["update chart: Deployment shop/shop was edited"]);
    assert_eq!(kubectl(cluster, "-nshop get deployment/shop -ojsonpath={.spec.replicas}"), "1");
    kubectl(cluster, "-nshop delete deployment/shop");
    assert_applies(cluster, &["update chart: Deployment shop/shop is missing"]);
    kubectl(
        cluster,
        r#"-nshop patch service/shop --type=merge -p{"spec":{"ports":[{"port":81}]}}"#,
    );
    assert_applies(cluster, &["update chart: Service shop/shop was edited"]);
    on_node(cluster, "helm rollback --namespace shop shop 1");
    assert_applies(cluster, &[NOT_OURS]);
    assert_eq!(annotation(cluster, "-nshop shop", "greeting"), greeting);

    set("{claim: true}");
    cluster.apply();
    set("{slow: true}");
    let refusal = cluster.kubewright("apply --yes").with_code(1).stderr;
    assert_contains(&refusal, "this change would delete PersistentVolumeClaim shop/stock");
    kubectl(cluster, "-nshop annotate pvc/stock helm.sh/resource-policy=keep");
    let killed = cluster.start("apply --yes").kill_when(|| exists(cluster, "-nshop pod/migration"));
    assert!(killed.is_none(), "it ended before its hook");
    assert_applies(cluster, &[NOT_OURS]);
    assert_eq!(annotation(cluster, "-nshop shop", "greeting"), "none");
}

pub(super) fn from_a_repository(cluster: &Cluster) {
    let (chart, node) = (cluster.path("shop"), cluster.container("control-plane-1"));
    kubewright_lab::docker::run(&["cp", &chart.to_string_lossy(), &format!("{node}:/srv")])
        .output();
    let publish = |version: &str| {
        on_node(
            cluster,
            &format!("cd /srv; helm package shop --version {version}; helm repo index ."),
        );
    };
    publish("1.1.0");
    on_node(
        cluster,
        "systemd-run busybox httpd -f -p 127.0.0.1:8099 -h /srv; helm install theirs /srv/shop",
    );
    let set = |name: &str, more: &str| {
        set_addons(
            cluster,
            &format!(
                "{{charts: {{{name}: {{chart: shop, repository: 'http://127.0.0.1:8099', {more}}}}}}}"
            ),
        );
    };
    set("theirs", "");
    let refusal = cluster.kubewright("apply --yes").with_code(1).stderr;
    assert_contains(&refusal, "somebody else has installed the Helm release default/theirs");

    set("till", "");
    assert_applies(cluster, &["delete chart: ", "create chart: "]);
    assert!(!exists(cluster, "-nshop deployment/shop") && exists(cluster, "-nshop pvc/stock"));
    publish("1.2.0");
    set("till", "values: {greeting: hello}");
    assert_applies(cluster, &[CHANGED]);
    assert_eq!(annotation(cluster, "till", "chart"), "1.1.0");
    set("till", "version: 9.9.9");
    assert_contains(&cluster.kubewright("apply --yes").with_code(1).stderr, "9.9.9");
    set_addons(cluster, "{}");
    assert_applies(cluster, &["delete chart: "]);
    assert!(exists(cluster, "deployment/theirs") && !exists(cluster, "deployment/till"));
}
