//! The ways to log in, and a cluster that several people look after.

use kubewright_lab::openstack::Project;
use kubewright_lab::{Cluster, Ended};
use serde_json::{Value, json};

use crate::{APPLY, SMALL, Site, assert_contains, text};

/// Runs with this as the only entry of `clouds.yaml`, and with no openrc.
fn run_with(site: &Site, entry: &Value, arguments: &str) -> Ended {
    site.write("clouds.yaml", &json!({"clouds": {"lab": entry}}).to_string());
    let binary = Cluster::binary().to_string_lossy().into_owned();
    let unset = [
        "-uOS_PASSWORD",
        "-uOS_CACERT",
        "-uOS_REGION_NAME",
        "OS_CLOUD=lab",
        "KEY=id",
        "SECRET=s",
        &binary,
    ];
    site.run("env", &unset.into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
}

fn entry(project: &Project) -> Value {
    let auth = json!({
        "auth_url": project.auth_url().trim_end_matches("/v3"),
        "username": project.user_name(),
        "password": project.password(),
        "project_name": project.name(),
        "domain_name": Project::DOMAIN,
    });
    json!({"auth": auth, "cacert": project.ca_file()})
}

#[test]
fn each_setting_of_an_entry_is_honoured() {
    let site = Site::new(SMALL);
    let cases = [
        (json!({"interface": "internal", "region_name": Project::REGION}), None),
        (json!({"cacert": null, "verify": false}), None),
        (json!({"cacert": null}), Some("name the cloud's CA in `cacert`")),
        (json!({"cacert": "cluster.yaml"}), Some("`cacert` does not name a PEM file")),
        (json!({"region_name": "South"}), Some("no region `South`")),
        (json!({"interface": "sideways"}), Some("no sideways endpoint")),
    ];
    for (changes, fault) in cases {
        let mut entry = entry(&site.project);
        changes
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| entry[key] = value.clone());
        let ended = run_with(&site, &entry, "plan").with_code(i32::from(fault.is_some()));
        assert_contains(&(ended.stdout + &ended.stderr), fault.unwrap_or("control-plane-1"));
    }
    let mut entry = entry(&site.project);
    entry["auth"]["password"] = "hunter2".into();
    let said = run_with(&site, &entry, "plan").with_code(1).stderr;
    assert!(said.contains("401") && !said.contains("hunter2"), "{said}");
}

#[test]
fn a_restricted_credential_has_to_bring_the_controllers_and_another_project_is_refused() {
    let site = Site::new(SMALL);
    let body = json!({"application_credential": {"name": "pipeline"}});
    let made =
        site.call("POST", "keystone/application_credentials", &body)["application_credential"]
            .take();
    let site = Site { before: site.project.inventory(), ..site };
    let auth = json!({
        "auth_url": site.project.auth_url(),
        "application_credential_id": made["id"],
        "application_credential_secret": made["secret"],
    });
    let entry = json!({"auth": auth, "auth_type": "v3applicationcredential", "cacert": site.project.ca_file()});
    let said = run_with(&site, &entry, APPLY).with_code(1).stderr;
    assert_contains(&said, "give one in `addons.cloudController.credentials`");
    assert_eq!(site.gained(), [""; 0]);
    site.add("addons: {cloudController: {credentials: {accessKey: {env: KEY}, secretKey: {env: SECRET}}}}");
    run_with(&site, &entry, APPLY).output();
    let all = site.all("keystone/application_credentials");
    assert_eq!(all.iter().map(|own| text(&own["name"])).collect::<Vec<_>>(), ["pipeline"]);

    let other = Project::new();
    let mut elsewhere = self::entry(&other);
    elsewhere["auth"]["auth_url"] = site.project.auth_url().into();
    elsewhere["cacert"] = json!(site.project.ca_file());
    for command in [APPLY, "destroy --yes"] {
        let said = run_with(&site, &elsewhere, command).with_code(1).stderr;
        assert_contains(&said, &format!("the cluster is in project {}", site.project.id()));
    }
    run_with(&site, &entry, "destroy --yes").output();
    assert_eq!(site.gained(), [""; 0]);
}
