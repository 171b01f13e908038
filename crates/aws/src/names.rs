//! What a cluster's resources are called at AWS.

use kubewright_node::ClusterId;

use crate::part::Part;

/// Enough of the id to keep apart clusters of one name. Ownership goes by the whole id.
const SHORT_ID: usize = 8;

#[derive(Debug, Clone)]
pub(crate) struct Names {
    pub(crate) cluster: String,
    pub(crate) id: ClusterId,
    pub(crate) region: String,
    pub(crate) account: Account,
}

#[derive(Debug, Clone)]
pub(crate) struct Account {
    pub(crate) number: String,
    pub(crate) partition: String,
    pub(crate) s3_endpoint: String,
    pub(crate) ec2_endpoint: String,
}

impl Account {
    /// `endpoint` gives the user's own for a service, if there is one.
    pub(crate) fn new(
        number: &str,
        partition: &str,
        region: &str,
        endpoint: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let domain = match partition {
            "aws-cn" => "amazonaws.com.cn",
            "aws-eusc" => "amazonaws.eu",
            _ => "amazonaws.com",
        };
        let usual = |service: &str| format!("https://{}.{region}.{domain}", service.to_lowercase());
        let [s3_endpoint, ec2_endpoint] =
            ["S3", "EC2"].map(|service| endpoint(service).unwrap_or_else(|| usual(service)));
        Self { number: number.into(), partition: partition.into(), s3_endpoint, ec2_endpoint }
    }
}

fn start(text: &str, length: usize) -> &str {
    text.get(..length).unwrap_or(text)
}

impl Names {
    /// As the state pins it.
    pub(crate) fn place(&self) -> String {
        format!("account {} in {}", self.account.number, self.region)
    }

    /// At most 64 characters, as IAM wants.
    pub(crate) fn of(&self, part: &Part) -> String {
        let id = start(self.id.as_str(), SHORT_ID);
        format!("kw-{}-{id}-{}", start(&self.cluster, 20), part.name)
    }

    /// All clusters of this name share it.
    pub(crate) fn balancer_prefix(&self) -> String {
        format!("kw-{}-", start(&self.cluster, 10))
    }

    /// At most 32 characters, for a suffix of 9.
    pub(crate) fn of_balancer(&self, suffix: &str) -> String {
        format!("{}{}-{suffix}", self.balancer_prefix(), start(self.id.as_str(), SHORT_ID))
    }

    pub(crate) fn bucket_prefix(&self) -> String {
        format!("kubewright-{}-", self.cluster)
    }

    /// It holds the whole id, since a bucket cannot be found by its tags.
    pub(crate) fn bucket(&self) -> String {
        format!("{}{}", self.bucket_prefix(), self.id)
    }

    /// IAM has no regions, and lists by path.
    pub(crate) fn iam_prefix(&self) -> String {
        format!("/kubewright/{}/{}/", self.region, self.cluster)
    }

    pub(crate) fn iam_path(&self) -> String {
        format!("{}{}/", self.iam_prefix(), self.id)
    }

    /// The name under which the cloud's controllers know the cluster.
    pub(crate) fn for_controllers(&self) -> String {
        kubewright_presets::for_controllers(&self.cluster, self.id.as_str())
    }

    pub(crate) fn controller_tag(&self) -> String {
        format!("kubernetes.io/cluster/{}", self.for_controllers())
    }

    /// An instance's id completes it.
    pub(crate) fn instance_arn_prefix(&self) -> String {
        let Account { number, partition, .. } = &self.account;
        format!("arn:{partition}:ec2:{}:{number}:instance/", self.region)
    }
}
