//! Errors name the call and the remedy, and what can be checked is checked before the first create.

use kubewright_lab::cloud::{Faults, Refusal};

use crate::{APPLY, Example, Site};

fn refusing(action: &'static str, code: &'static str, status: u16) -> Faults {
    let refusal = Refusal { action, code, status, message: "AWS says no", times: None };
    Faults { refusals: vec![refusal], ..Faults::default() }
}

#[test]
fn what_the_file_names_wrongly_is_refused_before_anything_is_made() {
    let site = Site::new(Example::Autoscaling);
    let (original, pool) = (site.file(), "    machine: m6i.xlarge\n");
    let in_pool = |line: &str| (pool, format!("{pool}    {line}\n"));
    let to = |old: &'static str, new: &str| (old, new.to_owned());
    site.user.write("huge.yaml", &format!("#cloud-config\n# {}\n", noise(40_000)));
    let cases = [
        (
            to("m6i.xlarge", "m6i.enormous"),
            ["DescribeInstanceTypes knows no m6i.enormous", "`pools.general`"],
        ),
        (
            to("subnet-0bbbbbbbbbbbbbbbb", "subnet-0dddddddddddddddd"),
            ["DescribeSubnets finds no subnet-0ddd", "provider.aws"],
        ),
        (
            to("vpc-0a1b2c3d4e5f60718", "vpc-0ffffffffffffffff"),
            ["DescribeVpcs finds no vpc-0fff", "AWS_PROFILE"],
        ),
        (
            to("keyPair: platform", "keyPair: other"),
            ["DescribeKeyPairs finds no other", "access.ssh.keyPair"],
        ),
        (to("eu-central-1b,", "eu-central-1z,"), ["names eu-central-1z", "its `zones`"]),
        (to("exposure: internal", "exposure: public"), ["no public subnet", "publicSubnets"]),
        (
            to("plugin: calico", "pods: 10.20.0.0/17"),
            ["10.20.0.0/16 overlaps `network.pods`", "set `network.pods`"],
        ),
        (
            to("{team: platform}", "{\"aws:team\": platform}"),
            ["\"aws:team\" cannot be used", "reserved"],
        ),
        (to("type: gp3", "type: io2"), ["`disk.iops`", "io1 and io2 must"]),
        (to("type: gp3", "type: io1, iops: 3001"), ["60Gi of io1", "use 100 to 3000"]),
        (to("size: 60Gi", "size: 14Gi"), ["does not fit a disk of 14Gi", "15Gi or more"]),
        (
            in_pool(&format!("labels: {{{0}.example/{0}: long}}", "x".repeat(40))),
            ["the autoscaler's tag", "label or taint of `pools.general`"],
        ),
        (
            in_pool("image: ami-0123456789abcdef0"),
            ["DescribeImages finds no image ami-0123", "`pools.general`"],
        ),
        (
            in_pool("securityGroups: [sg-0123456789abcdef0]"),
            ["finds no sg-0123", "`securityGroups`"],
        ),
        (
            in_pool("iam: {policies: ['arn:aws:iam::aws:policy/Nothing']}"),
            ["iam:GetPolicy finds no", "`iam.policies`"],
        ),
        (
            in_pool("iam: {instanceProfile: nobody}"),
            ["GetInstanceProfile finds no nobody", "`iam.instanceProfile`"],
        ),
        (in_pool("cloudInit: huge.yaml"), ["over EC2's 16384 bytes", "shorten `cloudInit`"]),
    ];
    for ((old, new), said) in cases {
        site.edit(old, &new);
        site.assert_fails(APPLY, &said);
        site.user.write("cluster.yaml", &original);
    }
    assert_eq!(site.gained(), [""; 0]);
    assert!(!site.user.path(".kubewright/corp/state.json").exists());
}

/// Letters that do not pack.
pub(crate) fn noise(length: usize) -> String {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    let letter = |state: u64| char::from(b'a' + state.to_be_bytes()[0] % 26);
    std::iter::successors(Some(1), next).map(letter).take(length).collect()
}

#[test]
fn credentials_rights_and_quotas_each_name_the_call_and_the_remedy() {
    let mut site = Site::new(Example::Autoscaling);
    let cases = [
        (
            refusing("*", "ExpiredToken", 403),
            ["sts:GetCallerIdentity failed with ExpiredToken", "log in again"],
        ),
        (
            refusing("DescribeInstances", "UnauthorizedOperation", 403),
            ["ec2:DescribeInstances failed", "allow ec2:DescribeInstances"],
        ),
        (
            refusing("CreateRole", "AccessDenied", 403),
            ["iam:CreateRole failed with AccessDenied: AWS says no", "aws-policy.json"],
        ),
        (
            refusing("CreateLoadBalancer", "TooManyLoadBalancers", 400),
            ["elasticloadbalancing:CreateLoadBalancer failed", "Service Quotas"],
        ),
    ];
    for (faults, said) in cases {
        site.aws.set_faults(&faults);
        site.assert_fails(APPLY, &said);
    }

    site.aws.set_faults(&Faults {
        launch_failure: Some("You have requested more vCPU capacity than your limit"),
        ..Faults::default()
    });
    site.apply();
    assert_eq!(site.group("pool-general")["Instances"], serde_json::json!([]));
    site.aws.set_faults(&Faults::default());
    site.assert_destroyed();

    site.user.0.variables.retain(|(name, _)| !name.contains("KEY"));
    site.assert_fails("plan", &["sts:GetCallerIdentity failed", "set AWS_PROFILE"]);
    site.user.kubewright("plan --offline").output();
}

#[test]
fn a_profile_that_only_the_sdk_can_use_opens_the_state_too() {
    let mut site = Site::new(Example::Rancher);
    site.user.0.variables.retain(|(name, _)| !name.contains("KEY"));
    site.user.write(
        "key.json",
        r#"{"Version": 1, "AccessKeyId": "AKIAOFAPROGRAM000000", "SecretAccessKey": "made-up"}"#,
    );
    site.user.write("profiles", "[profile work]\ncredential_process = cat key.json\n");
    site.user
        .0
        .variables
        .extend([("AWS_CONFIG_FILE", "profiles".into()), ("AWS_PROFILE", "work".into())]);
    assert_ne!(site.plan(""), [""; 0]);
    site.user.write("key.json", "");
    site.assert_fails("plan", &["s3://acme-kubewright/prod", "no credentials"]);
}
