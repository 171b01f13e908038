//! The `aws` provider, on instances that boot their real user data behind their security groups.

mod hairpin;
mod operations;
mod self_healing;

use kubewright_lab::aws::Aws;
use kubewright_lab::{Cluster, eventually};
use serde_json::{Value, json};

use crate::{set_keys_with_bundle, text};

const REGION: &str = "us-east-1";

struct Site {
    user: Cluster,
    aws: Aws,
    census: Vec<String>,
}

impl Site {
    fn start(name: &str) -> Self {
        let aws = Aws::start_with_machines();
        let user = aws.user(name);
        user.kubewright("key generate").output();
        Self { census: aws.census(), user, aws }
    }

    /// `keys` are all but the name, the provider, the artifacts and the add-ons.
    fn set_keys(&self, keys: &str) {
        let head = format!(
            "provider: {{aws: {{region: {REGION}}}}}\naddons: {{cloudController: false, storage: false}}"
        );
        set_keys_with_bundle(&self.user, &format!("{head}\n{keys}"));
    }

    #[track_caller]
    fn call(&self, service: &str, operation: &str, parameters: &Value) -> Value {
        self.aws.call(REGION, service, operation, parameters)
    }

    /// The running instances of the bastion, `control-plane` or `pool-NAME`, the oldest first.
    fn instances(&self, part: &str) -> Vec<Value> {
        let filters = json!([
            {"Name": "tag:kubewright.part", "Values": [part]},
            {"Name": "instance-state-name", "Values": ["running"]},
        ]);
        let found = self.call("ec2", "DescribeInstances", &json!({"Filters": filters}));
        let reservations = found["Reservations"].as_array().into_iter().flatten();
        let mut all: Vec<_> =
            reservations.filter_map(|own| own["Instances"].as_array()).flatten().cloned().collect();
        all.sort_by_key(|instance| text(&instance["LaunchTime"]));
        all
    }

    fn ids(&self, part: &str) -> Vec<String> {
        self.instances(part).iter().map(|instance| text(&instance["InstanceId"])).collect()
    }

    /// The one of that part that is not among these.
    #[track_caller]
    fn newcomer(&self, part: &str, old: &[String]) -> String {
        eventually(|| {
            self.ids(part).into_iter().find(|id| !old.contains(id)).ok_or("none is new".into())
        })
    }

    fn terminate(&self, id: &str) {
        self.call("ec2", "TerminateInstances", &json!({"InstanceIds": [id]}));
    }

    /// The DNS name of the load balancer whose own name ends like this.
    fn balancer_host(&self, end: &str) -> String {
        let found = self.call("elbv2", "DescribeLoadBalancers", &json!({}));
        let mut all = found["LoadBalancers"].as_array().into_iter().flatten();
        let own = all.find(|own| text(&own["LoadBalancerName"]).ends_with(end));
        text(&own.expect("it exists")["DNSName"])
    }

    fn bucket(&self) -> String {
        text(&self.call("s3", "ListBuckets", &json!({}))["Buckets"][0]["Name"])
    }

    fn connect(&self) {
        self.user.connect_with_kubectl_of(&self.aws.container(&self.ids("control-plane")[0]));
        eventually(|| self.user.kubectl(&["get", "--raw=/readyz"]).result());
    }

    /// Waits until the cluster has exactly these Nodes, and all are Ready.
    #[track_caller]
    fn await_nodes(&self, mut wanted: Vec<String>) {
        wanted.sort();
        let wanted: Vec<_> = wanted.iter().map(|name| format!("{name}=True")).collect();
        let path = r#"-ojsonpath={range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}"#;
        eventually(|| {
            let found = self.user.kubectl(&["get", "nodes", path]).result()?;
            (found.trim() == wanted.join(" "))
                .then_some(())
                .ok_or(format!("{found}, and not {wanted:?}"))
        });
    }

    /// What the account has that it lacked at the start.
    fn gained(&self) -> Vec<String> {
        self.aws.census().into_iter().filter(|line| !self.census.contains(line)).collect()
    }
}
