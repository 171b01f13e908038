//! Which presets a file gets, and what their values take from it.

use kubewright_presets::{Facts, Kind, Recipe, cautions, objections, recipe};
use kubewright_spec::versions::SUPPORTED_MINORS;
use kubewright_spec::{Spec, parse};
use serde_json::json;

const LOCAL: &str = "local: {}";
const AWS: &str = "aws: {region: eu-west-1}";
const OPENSTACK: &str = "openstack: {}";
const OUTSCALE: &str = "outscale: {region: eu-west-2}";
const KEY: &str =
    "addons: {cloudController: {credentials: {accessKey: {env: A}, secretKey: {env: S}}}}";
const SCALED: &str = "pools: {web: {autoscale: {min: 1, max: 3}}}\naddons: {autoscaler: true}";

fn spec(provider: &str, more: &str) -> Spec {
    let start = "version: 1\nname: shop\nkubernetes: {version: 1.34.3}";
    let text = format!("{start}\nprovider: {{{provider}}}\n{more}\n");
    parse(text.as_bytes()).expect("the file is valid").spec
}

fn on(spec: &Spec) -> Vec<Kind> {
    Kind::ALL.into_iter().filter(|kind| kind.is_on(spec)).collect()
}

fn made(kind: Kind, spec: &Spec) -> Recipe {
    let login = Some(("id", "hush"));
    recipe(kind, &Facts { spec, cluster: "shop-1234", login, login_digest: "abc" })
}

#[test]
fn clouds_get_a_controller_and_storage_unless_they_have_no_key() {
    let both = [Kind::CloudController, Kind::Storage];
    for (provider, more) in [(AWS, ""), (OPENSTACK, ""), (OUTSCALE, KEY)] {
        let file = spec(provider, more);
        assert_eq!(on(&file), both);
        assert!(objections(&file).is_empty() && cautions(&file).is_empty());
    }
    assert_eq!(on(&spec(AWS, "addons: {cloudController: false}")), [Kind::Storage]);
    assert_eq!(on(&spec(LOCAL, "network: {plugin: cilium}")), [Kind::PodNetwork]);

    let keyless = spec(OUTSCALE, "");
    assert!(on(&keyless).is_empty() && objections(&keyless).is_empty());
    assert!(cautions(&keyless)[0].contains("has no key"));
    assert!(cautions(&spec(OUTSCALE, "addons: {cloudController: false}")).is_empty());
}

#[test]
fn a_preset_that_cannot_work_is_objected_to() {
    let ssh = "access: {ingress: {ports: [22]}}\naddons: {traefik: true}";
    for (provider, more, words) in [
        (LOCAL, "addons: {storage: true}", "not supported on the local provider"),
        (OPENSTACK, "addons: {autoscaler: true}", "not supported on the openstack provider"),
        (AWS, "addons: {autoscaler: true}", "no pool"),
        (AWS, ssh, "port 22"),
        (OUTSCALE, "addons: {cloudController: true}", "needs a key"),
    ] {
        let found = objections(&spec(provider, more));
        assert!(found.len() == 1 && found[0].1.contains(words), "{more}: {found:?}");
    }
    assert!(objections(&spec(AWS, SCALED)).is_empty());
}

#[test]
fn every_minor_has_pins_and_no_controller_is_newer_than_its_cluster() {
    let mut file = spec(AWS, SCALED);
    for minor in SUPPORTED_MINORS {
        file.kubernetes.version.minor = minor;
        for kind in [Kind::CloudController, Kind::Autoscaler] {
            let tag = made(kind, &file).values["image"]["tag"].to_string();
            let own: u32 = tag.split('.').nth(1).unwrap().parse().unwrap();
            assert!((minor - 1..=minor).contains(&own), "{tag} for {minor}");
        }
    }
}

#[test]
fn what_calls_the_cloud_gets_the_clusters_name_its_proxy_and_a_control_plane() {
    let settings = "nodeDefaults: {proxy: {url: 'http://proxy.example:3128', except: [.corp]}}";
    for (provider, more) in [(AWS, SCALED), (OPENSTACK, ""), (OUTSCALE, KEY)] {
        let file = spec(provider, &format!("{settings}\n{more}"));
        for kind in on(&file) {
            let values = made(kind, &file).values.to_string();
            for part in [
                "shop-1234",
                "http://proxy.example:3128",
                "169.254.169.254,10.42.0.0/16,10.43.0.0/16,.svc,.cluster.local,.corp",
                r#""nodeSelector":{"node-role.kubernetes.io/control-plane":""}"#,
            ] {
                assert!(values.contains(part), "{provider}, {kind:?}: no {part}");
            }
            assert!(!values.contains("hush"));
        }
    }
}

#[test]
fn the_ebs_controller_fits_on_one_tainted_control_plane() {
    let file = spec(AWS, "controlPlane: {taints: ['own=yes:NoExecute']}");
    let values = made(Kind::Storage, &file).values;
    assert_eq!(values["controller"]["replicaCount"], 1);
    assert_eq!(values["controller"]["tolerations"][1], json!({"key": "own", "operator": "Exists"}));
    assert!(values["node"]["hostNetwork"].is_null());
}

#[test]
fn outscale_has_one_secret_for_both() {
    let file = spec(OUTSCALE, KEY);
    let (controller, storage) = (made(Kind::CloudController, &file), made(Kind::Storage, &file));
    let secret = &controller.objects[0];
    assert_eq!(secret["data"], json!({"access_key": "aWQ=", "secret_key": "aHVzaA=="}));
    assert_eq!(secret["metadata"]["name"], controller.values["oscSecretName"]);
    assert_eq!(secret["metadata"]["name"], storage.values["cloud"]["credentials"]["secretName"]);
}

#[test]
fn traefik_listens_on_every_ingress_port() {
    let ports = |more: &str| made(Kind::Traefik, &spec(AWS, more)).values["ports"].clone();
    assert_eq!(ports(""), json!({"web": {"hostPort": 80}, "websecure": {"hostPort": 443}}));
    assert_eq!(
        ports("access: {ingress: {ports: [443, 8443]}}"),
        json!({
            "websecure": {"hostPort": 443},
            "tcp-8443": {"port": 10000, "hostPort": 8443, "protocol": "TCP"},
        })
    );
}
