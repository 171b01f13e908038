//! What each kind of machine may do at AWS.

use kubewright_node::depot::{BACKUPS, BULLETIN, FILES, HOST_KEYS, charter_key};
use kubewright_plan::Seat;
use kubewright_presets::Kind as Preset;
use kubewright_spec::Spec;
use serde_json::{Value, json};

use crate::names::Names;
use crate::tags::OWNED;

const VERSION: &str = "2012-10-17";
const KEEP_BACKUPS: [&str; 4] =
    ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"];

pub(crate) fn trust() -> Value {
    let principal = json!({"Service": "ec2.amazonaws.com"});
    let statement = json!({"Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole"});
    json!({"Version": VERSION, "Statement": [statement]})
}

fn allow(actions: &[&str], resources: &[String]) -> Value {
    json!({"Effect": "Allow", "Action": actions, "Resource": resources})
}

/// So that the user's text matches only itself.
fn literal(text: &str) -> String {
    let escape = |c: char| if "*?$".contains(c) { format!("${{{c}}}") } else { c.to_string() };
    text.chars().map(escape).collect()
}

/// Without a seat, the bastion's.
pub(crate) fn rights(names: &Names, spec: &Spec, seat: Option<&Seat>) -> Value {
    let arn = |path: &str| format!("arn:{}:s3:::{path}", names.account.partition);
    let own = |key: &str| arn(&format!("{}/{key}", names.bucket()));
    let list = |bucket: &str, prefix: &str| {
        let mut statement = allow(&["s3:ListBucket"], &[arn(bucket)]);
        if !prefix.is_empty() {
            statement["Condition"] = json!({"StringLike": {"s3:prefix": format!("{prefix}*")}});
        }
        statement
    };
    let own_host_key = own(&format!("{HOST_KEYS}/${{ec2:SourceInstanceARN}}/*"));
    let mut statements = vec![allow(&["s3:PutObject"], &[own_host_key])];
    if let Some(seat) = seat {
        let readable = [&format!("{FILES}/*"), &charter_key(&seat.tag()), BULLETIN].map(own);
        statements.push(allow(&["s3:GetObject"], &readable));
    }
    if seat == Some(&Seat::ControlPlane) {
        statements.extend([
            allow(&["s3:PutObject"], &[own(BULLETIN)]),
            allow(&["s3:DeleteObject"], &[own(&format!("{HOST_KEYS}/*"))]),
            list(&names.bucket(), &format!("{HOST_KEYS}/")),
            allow(&["ec2:DescribeInstances"], &anything()),
        ]);
        let store = spec.backup.as_ref().map(|backup| &backup.store);
        if let Some(store) = store.filter(|store| store.credentials.is_none()) {
            let url = store.url.clone().unwrap_or_else(|| format!("{}/{BACKUPS}", names.bucket()));
            let path = literal(url.trim_start_matches("s3://").trim_end_matches('/')) + "/";
            let (bucket, prefix) = path.split_once('/').expect("it ends with one");
            statements
                .extend([allow(&KEEP_BACKUPS, &[arn(&format!("{path}*"))]), list(bucket, prefix)]);
        }
        if Preset::CloudController.is_on(spec) {
            statements.extend(for_controller(names));
        }
        if Preset::Storage.is_on(spec) {
            statements.extend(for_storage(names));
        }
        if Preset::Autoscaler.is_on(spec) {
            statements.extend(for_autoscaler(names));
        }
    }
    json!({"Version": VERSION, "Statement": statements})
}

fn anything() -> [String; 1] {
    ["*".to_owned()]
}

/// A snapshot's ARN names no account.
fn in_ec2(names: &Names, kind: &str) -> String {
    format!("arn:{}:ec2:{}:*:{kind}/*", names.account.partition, names.region)
}

fn only_if(key: &str, values: &[&str], mut statement: Value) -> Value {
    statement["Condition"]["StringEquals"][key] = json!(values);
    statement
}

/// On what the cluster owns.
fn on_own(names: &Names, actions: &[&str], resources: &[String]) -> Value {
    let key = format!("aws:ResourceTag/{}", names.controller_tag());
    only_if(&key, &[OWNED], allow(actions, resources))
}

/// In a call that marks what it makes as the cluster's.
fn as_own(names: &Names, actions: &[&str], resources: &[String]) -> Value {
    let key = format!("aws:RequestTag/{}", names.controller_tag());
    only_if(&key, &[OWNED], allow(actions, resources))
}

const CONTROLLER_READS: [&str; 14] = [
    "ec2:DescribeAvailabilityZones",
    "ec2:DescribeInstanceTopology",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeRouteTables",
    "ec2:DescribeSecurityGroups",
    "ec2:DescribeSubnets",
    "ec2:DescribeVpcs",
    "elasticloadbalancing:DescribeListeners",
    "elasticloadbalancing:DescribeLoadBalancerAttributes",
    "elasticloadbalancing:DescribeLoadBalancerPolicies",
    "elasticloadbalancing:DescribeLoadBalancers",
    "elasticloadbalancing:DescribeTargetGroupAttributes",
    "elasticloadbalancing:DescribeTargetGroups",
    "elasticloadbalancing:DescribeTargetHealth",
];
const FIREWALL_CHANGES: [&str; 4] = [
    "ec2:AuthorizeSecurityGroupIngress",
    "ec2:CreateTags",
    "ec2:DeleteSecurityGroup",
    "ec2:RevokeSecurityGroupIngress",
];
const BALANCER_CHANGES: [&str; 22] = [
    "elasticloadbalancing:AddTags",
    "elasticloadbalancing:ApplySecurityGroupsToLoadBalancer",
    "elasticloadbalancing:AttachLoadBalancerToSubnets",
    "elasticloadbalancing:ConfigureHealthCheck",
    "elasticloadbalancing:CreateListener",
    "elasticloadbalancing:CreateLoadBalancerListeners",
    "elasticloadbalancing:CreateLoadBalancerPolicy",
    "elasticloadbalancing:DeleteListener",
    "elasticloadbalancing:DeleteLoadBalancer",
    "elasticloadbalancing:DeleteLoadBalancerListeners",
    "elasticloadbalancing:DeleteTargetGroup",
    "elasticloadbalancing:DeregisterInstancesFromLoadBalancer",
    "elasticloadbalancing:DeregisterTargets",
    "elasticloadbalancing:DetachLoadBalancerFromSubnets",
    "elasticloadbalancing:ModifyListener",
    "elasticloadbalancing:ModifyLoadBalancerAttributes",
    "elasticloadbalancing:ModifyTargetGroup",
    "elasticloadbalancing:ModifyTargetGroupAttributes",
    "elasticloadbalancing:RegisterInstancesWithLoadBalancer",
    "elasticloadbalancing:RegisterTargets",
    "elasticloadbalancing:SetLoadBalancerPoliciesForBackendServer",
    "elasticloadbalancing:SetLoadBalancerPoliciesOfListener",
];

/// Only a create may tag what is not yet the cluster's, or anything could be made so.
fn for_controller(names: &Names) -> Vec<Value> {
    let groups = [in_ec2(names, "security-group")];
    let creates =
        ["elasticloadbalancing:CreateLoadBalancer", "elasticloadbalancing:CreateTargetGroup"];
    vec![
        allow(&CONTROLLER_READS, &anything()),
        allow(&["ec2:CreateSecurityGroup"], &[in_ec2(names, "vpc")]),
        as_own(names, &["ec2:CreateSecurityGroup"], &groups),
        only_if("ec2:CreateAction", &["CreateSecurityGroup"], allow(&["ec2:CreateTags"], &groups)),
        on_own(names, &FIREWALL_CHANGES, &groups),
        as_own(names, &creates, &anything()),
        only_if(
            "elasticloadbalancing:CreateAction",
            &["CreateListener", "CreateLoadBalancer", "CreateTargetGroup"],
            as_own(names, &["elasticloadbalancing:AddTags"], &anything()),
        ),
        on_own(names, &BALANCER_CHANGES, &anything()),
    ]
}

const STORAGE_READS: [&str; 6] = [
    "ec2:DescribeAvailabilityZones",
    "ec2:DescribeInstanceTypes",
    "ec2:DescribeSnapshots",
    "ec2:DescribeVolumeStatus",
    "ec2:DescribeVolumes",
    "ec2:DescribeVolumesModifications",
];

/// The machines' own disks lack the controllers' tag, so these rights do not reach them.
fn for_storage(names: &Names) -> Vec<Value> {
    let [volumes, snapshots, instances] =
        ["volume", "snapshot", "instance"].map(|kind| [in_ec2(names, kind)]);
    let both = [volumes[0].clone(), snapshots[0].clone()];
    let attachments = ["ec2:AttachVolume", "ec2:DetachVolume"];
    let changes = [
        "ec2:CopyVolumes",
        "ec2:CreateSnapshot",
        "ec2:CreateTags",
        "ec2:DeleteTags",
        "ec2:DeleteVolume",
        "ec2:ModifyVolume",
    ];
    vec![
        allow(&STORAGE_READS, &anything()),
        as_own(names, &["ec2:CreateSnapshot"], &snapshots),
        as_own(names, &["ec2:CopyVolumes", "ec2:CreateVolume"], &volumes),
        only_if(
            "ec2:CreateAction",
            &["CopyVolumes", "CreateSnapshot", "CreateVolume"],
            allow(&["ec2:CreateTags"], &both),
        ),
        on_own(names, &[&attachments[..], &changes[..]].concat(), &volumes),
        on_own(names, &["ec2:CreateVolume", "ec2:DeleteSnapshot"], &snapshots),
        on_own(names, &attachments, &instances),
    ]
}

const AUTOSCALER_READS: [&str; 6] = [
    "autoscaling:DescribeAutoScalingGroups",
    "autoscaling:DescribeAutoScalingInstances",
    "autoscaling:DescribeScalingActivities",
    "ec2:DescribeImages",
    "ec2:DescribeInstanceTypes",
    "ec2:DescribeLaunchTemplateVersions",
];

/// Only the groups of pools with `autoscale` have this tag.
fn for_autoscaler(names: &Names) -> Vec<Value> {
    let key = format!("aws:ResourceTag/k8s.io/cluster-autoscaler/{}", names.for_controllers());
    let changes =
        ["autoscaling:SetDesiredCapacity", "autoscaling:TerminateInstanceInAutoScalingGroup"];
    vec![
        allow(&AUTOSCALER_READS, &anything()),
        only_if(&key, &[OWNED], allow(&changes, &anything())),
    ]
}

#[cfg(test)]
mod tests {
    use kubewright_node::ClusterId;

    use super::*;
    use crate::names::Account;

    #[test]
    fn only_control_planes_get_the_presets_rights_and_they_fit_in_a_role() {
        let text = "{version: 1, name: a-name-of-the-most-signs, kubernetes: {version: 1.34.3}, \
                    provider: {aws: {region: ap-southeast-2}}, backup: {every: 6h}, \
                    addons: {autoscaler: true}}";
        let spec = kubewright_spec::parse(text.as_bytes()).unwrap().spec;
        let region = "ap-southeast-2";
        let names = Names {
            cluster: spec.name.to_string(),
            id: ClusterId::new("0".repeat(32)),
            region: region.to_owned(),
            account: Account::new("000000000000", "aws-us-gov", region, |_| None),
        };
        let of = |seat: Seat| rights(&names, &spec, Some(&seat)).to_string();
        let strong = of(Seat::ControlPlane);
        assert!(
            strong.contains("SetDesiredCapacity") && strong.len() <= 10_240,
            "{}",
            strong.len()
        );
        assert!(!of(Seat::Pool("web".to_owned())).contains(r#""ec2:"#));
    }
}
