//! The `aws` provider against the lab's API, where machines never boot. `real/aws` boots them.

#[path = "../common/mod.rs"]
mod common;
mod drift;
mod errors;
mod exposure;
mod faults;
mod lifecycle;
mod machines;
mod policy;
mod removal;
mod secrets;
mod zones;

use std::ops::Deref;

use kubewright_lab::aws::Aws;
use kubewright_lab::{assert_contains, text};
use serde_json::{Value, json};

use self::common::{APPLY, Operator, list, parse};

const VPC: &str = "vpc-0a1b2c3d4e5f60718";
const SUBNETS: [&str; 3] =
    ["subnet-0aaaaaaaaaaaaaaaa", "subnet-0bbbbbbbbbbbbbbbb", "subnet-0cccccccccccccccc"];
const STATE_BUCKET: &str = "acme-kubewright";

/// The two example files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Example {
    /// A new VPC, with its state in a bucket.
    Rancher,
    /// A borrowed VPC.
    Autoscaling,
}

impl Example {
    fn text(self) -> String {
        match self {
            Self::Rancher => include_str!("../../../../examples/aws-rancher.yaml"),
            Self::Autoscaling => include_str!("../../../../examples/aws-autoscaling.yaml"),
        }
        .to_owned()
    }
}

/// An account with what an example expects in it, and a user who has that file.
struct Site {
    user: Operator,
    aws: Aws,
    region: &'static str,
    /// Before the cluster.
    census: Vec<String>,
}

impl Deref for Site {
    type Target = Operator;

    fn deref(&self) -> &Operator {
        &self.user
    }
}

impl Site {
    fn new(example: Example) -> Self {
        let aws = Aws::start();
        let region = if example == Example::Rancher { "us-east-1" } else { "eu-central-1" };
        let mut site = Self { user: Operator(aws.user("aws")), aws, region, census: Vec::new() };
        if example == Example::Rancher {
            site.call("s3", "CreateBucket", &json!({"Bucket": STATE_BUCKET}));
        } else {
            site.aws.borrowed_vpc(region, VPC, "10.20.0.0/16", &SUBNETS);
            site.call("ec2", "CreateKeyPair", &json!({"KeyName": "platform"}));
        }
        site.user.kubewright("key generate").output();
        site.user.write("cluster.yaml", &example.text());
        site.census = site.aws.census();
        site
    }

    fn applied(example: Example) -> Self {
        let site = Self::new(example);
        site.apply();
        site
    }

    #[track_caller]
    fn call(&self, service: &str, operation: &str, parameters: &Value) -> Value {
        self.aws.call(self.region, service, operation, parameters)
    }

    fn unprotect(&self) {
        self.user.write("cluster.yaml", &self.file().replace("protect: true\n", ""));
    }

    /// What the account has gained since the start. It has lost nothing.
    #[track_caller]
    fn gained(&self) -> Vec<String> {
        let mut now = self.aws.census();
        let lost: Vec<_> = self.census.iter().filter(|line| !now.contains(line)).collect();
        assert!(lost.is_empty(), "{lost:#?}");
        now.retain(|line| !self.census.contains(line));
        now
    }

    #[track_caller]
    fn assert_destroyed(&self) {
        self.unprotect();
        self.user.kubewright("destroy --yes").output();
        assert_eq!(self.gained(), [""; 0]);
    }

    /// The id of the resource of this kind that has this name in plans.
    #[track_caller]
    fn find(&self, kind: &str, part: &str) -> String {
        let (census, tag) = (self.aws.census(), format!("kubewright.part={part}"));
        let mut lines = census.iter().map(|line| line.split(' ').collect::<Vec<_>>());
        let found = lines.find(|words| words[1] == kind && words.contains(&tag.as_str()));
        found.expect("the cluster has it")[2].to_owned()
    }

    /// The one in a listing whose name ends so.
    #[track_caller]
    fn named(&self, service: &str, operation: &str, key: &str, end: &str) -> Value {
        let all = self.call(service, operation, &json!({}));
        let mut items =
            all.as_object().into_iter().flatten().filter_map(|(_, list)| list.as_array()).flatten();
        let found = items.find(|item| item[key].as_str().is_some_and(|name| name.ends_with(end)));
        found.unwrap_or_else(|| panic!("{operation} has no {end}: {all}")).clone()
    }

    fn group(&self, end: &str) -> Value {
        self.named("autoscaling", "DescribeAutoScalingGroups", "AutoScalingGroupName", end)
    }

    fn balancer(&self, end: &str) -> Value {
        self.named("elbv2", "DescribeLoadBalancers", "LoadBalancerName", end)
    }

    fn bucket(&self) -> String {
        text(&self.named("s3", "ListBuckets", "Name", &self.id())["Name"])
    }

    fn template(&self, end: &str) -> Value {
        let id = &self.named("ec2", "DescribeLaunchTemplates", "LaunchTemplateName", end)["LaunchTemplateId"];
        let latest = json!({"LaunchTemplateId": id, "Versions": ["$Latest"]});
        self.call("ec2", "DescribeLaunchTemplateVersions", &latest)["LaunchTemplateVersions"][0]
            .take()
    }
}
