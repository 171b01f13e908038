//! What a new account holds: all that a cluster borrows, and others' resources that look like its own.

use kubewright_node::depot::{ID_TAG, SEAT_TAG};
use serde_json::{Value, json};

use super::balancers::{BALANCER, CLASSIC, TARGETS};
use super::firewalls::new_group;
use super::groups::GROUP;
use super::iam::{PROFILE, ROLE};
use super::launcher::Member;
use super::s3::BUCKET;
use super::table::{Thing, tags_in};
use super::{Amazon, REGION, ZONES};
use crate::sites::shape::CLUSTER;

pub(super) const VPC: &str = "vpc-0b0000000000000b0";
pub(super) const SUBNETS: [&str; 3] =
    ["subnet-0b0000000000000b1", "subnet-0b0000000000000b2", "subnet-0b0000000000000b3"];
pub(super) const FIREWALL: &str = "sg-0b0000000000000b4";
pub(super) const KEY_PAIR: &str = "platform";
const NAT: &str = "nat-0b0000000000000b5";
const OTHER_ID: &str = "abcdefghijklmnopqrst";

impl Amazon {
    fn put(&mut self, key: &str, body: Value, tags: &Value, uses: &[&str]) {
        self.table.add(key, Thing::new(body, tags_in(tags)), uses);
    }

    pub(super) fn lend(&mut self) {
        let (tags, range) = (&json!({"Name": format!("{CLUSTER}-main")}), "10.20.0.0/16");
        let body = json!({"vpcId": VPC, "cidrBlock": range, "cidrBlockAssociationSet": [{"cidrBlock": range}]});
        self.put(VPC, body, tags, &[]);
        for ((id, zone), third) in SUBNETS.into_iter().zip(ZONES).zip([0, 64, 128]) {
            let range = format!("10.20.{third}.0/18");
            let body =
                json!({"subnetId": id, "vpcId": VPC, "cidrBlock": range, "availabilityZone": zone});
            self.put(id, body, tags, &[VPC]);
        }
        let addresses = json!([{"publicIp": "192.0.2.1"}]);
        let body =
            json!({"natGatewayId": NAT, "state": "available", "natGatewayAddressSet": addresses});
        self.put(NAT, body, tags, &[SUBNETS[0]]);
        let table = "rtb-0b0000000000000b6";
        let body = json!({
            "routeTableId": table,
            "vpcId": VPC,
            "routeSet": [{"destinationCidrBlock": "0.0.0.0/0", "natGatewayId": NAT, "state": "active"}],
            "associationSet": SUBNETS.map(|id| json!({"subnetId": id})),
        });
        self.put(table, body, tags, &[VPC]);
        let mut body = new_group(VPC, "monitoring");
        body["groupId"] = json!(FIREWALL);
        self.put(FIREWALL, body, tags, &[VPC]);
        self.put("key-0b0000000000000b7", json!({"keyName": KEY_PAIR}), tags, &[]);
        for (id, release) in
            [("ami-0b0000000000000b8", "noble-24.04"), ("ami-0b0000000000000b9", "plucky-25.04")]
        {
            let body = json!({
                "imageId": id,
                "name": format!("ubuntu/images/hvm-ssd-gp3/ubuntu-{release}-amd64-server-20250601"),
                "imageState": "available",
                "architecture": "x86_64",
                "rootDeviceName": "/dev/sda1",
                "blockDeviceMapping": [{"deviceName": "/dev/sda1", "ebs": {"volumeSize": 8}}],
            });
            self.put(id, body, &Value::Null, &[]);
        }
    }

    /// A cluster whose name begins with ours, in the same VPC, and a namesake's role in another region.
    pub(super) fn add_neighbours(&mut self) {
        let other = format!("{CLUSTER}-2");
        let name = format!("kw-{other}-abcdefgh");
        let tags = &json!({
            ID_TAG: OTHER_ID,
            SEAT_TAG: "control-plane",
            "kubewright.cluster": other,
            "kubewright.part": "control-plane",
            "Name": format!("{CLUSTER}-control-plane"),
            format!("kubernetes.io/cluster/{other}-{OTHER_ID}"): "owned",
            format!("kubernetes.io/cluster/{CLUSTER}"): "owned",
        });
        let (machine, firewall) = ("i-0c0000000000000c0", "sg-0c0000000000000c1");
        let mut body = new_group(VPC, &name);
        body["groupId"] = json!(firewall);
        self.put(firewall, body, tags, &[VPC]);
        let body = json!({"instanceId": machine, "instanceState": {"name": "running"}, "privateIpAddress": "10.20.63.250"});
        self.put(machine, body, tags, &[SUBNETS[0], firewall]);
        for (field, id) in [
            ("volumeId", "vol-0c0000000000000c2"),
            ("allocationId", "eipalloc-0c0000000000000c3"),
            ("launchTemplateId", "lt-0c0000000000000c4"),
        ] {
            self.put(id, json!({field: id}), tags, &[]);
        }
        let group = GROUP.key(&name);
        self.put(&group, json!({"AutoScalingGroupName": name, "DesiredCapacity": 1}), tags, &[]);
        self.launcher.admit(&group, machine, Member::InService);

        let [balancer, targets, classic] = [BALANCER, TARGETS, CLASSIC].map(|kind| kind.key(&name));
        self.put(
            &balancer,
            json!({"LoadBalancerArn": balancer, "LoadBalancerName": name}),
            tags,
            &[],
        );
        self.put(&targets, json!({"TargetGroupArn": targets, "TargetGroupName": name}), tags, &[]);
        self.put(&classic, json!({"LoadBalancerName": name}), tags, &[]);

        for (region, cluster) in [(REGION, other.as_str()), ("us-east-1", CLUSTER)] {
            let (name, path) = (
                format!("kw-{cluster}-abcdefgh"),
                format!("/kubewright/{region}/{cluster}/{OTHER_ID}/"),
            );
            self.put(&ROLE.key(&name), json!({"RoleName": name, "Path": path}), tags, &[]);
            let body = json!({"InstanceProfileName": name, "Path": path, "Roles": []});
            self.put(&PROFILE.key(&name), body, tags, &[]);
        }
        let bucket = format!("kubewright-{other}-{OTHER_ID}");
        self.put(&BUCKET.key(&bucket), json!({}), &Value::Null, &[]);
        self.put_object(&bucket, "bulletin", true).expect("the bucket is there");
    }
}
