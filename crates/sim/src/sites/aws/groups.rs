//! The calls of Auto Scaling.

use kubewright_cloud::fields::Fields as _;
use serde_json::{Value, json};

use super::Amazon;
use super::ec2::{page, passes};
use super::launcher::Member;
use super::table::{Kind, Thing};
use super::wire::{Fault, Form, Reply, fault, refuse};

const INVALID: &str = "ValidationError";
pub(super) const GROUP: Kind = Kind { prefix: "group/", missing: INVALID };
const MOST_TO_DETACH: usize = 20;

pub(super) fn size(group: &Value, field: &str) -> usize {
    group[field].as_u64().and_then(|size| size.try_into().ok()).unwrap_or_default()
}

impl Amazon {
    pub(super) fn groups(&mut self, action: &str, form: &Form) -> Reply {
        match action {
            "DescribeAutoScalingGroups" => return Ok(self.describe_groups(form)),
            "CreateAutoScalingGroup" => return self.create_group(form),
            "CreateOrUpdateTags" | "DeleteTags" => {
                let (key, tags) = (GROUP.key(form.text("Tags.1.ResourceId")), form.pairs("Tags"));
                let group = self.table.find(&GROUP, &key)?;
                if action == "DeleteTags" {
                    return Ok(group.untag(&tags.keys().map(String::as_str).collect::<Vec<_>>()));
                }
                return group.tag(tags);
            }
            _ => {}
        }
        let key = &GROUP.key(form.text("AutoScalingGroupName"));
        let mut body = self.table.find(&GROUP, key)?.body.clone();
        let mut targets: Vec<_> = body.texts("TargetGroupARNs").map(str::to_owned).collect();
        let given = form.texts("TargetGroupARNs");
        match action {
            "DescribeScalingActivities" => {
                return Ok(json!({"Activities": self.table.known(key).notes}));
            }
            "DeleteAutoScalingGroup" => {
                assert_eq!(form.get("ForceDelete"), Some("true"));
                body["Status"] = json!("Delete in progress");
                for field in ["MinSize", "MaxSize", "DesiredCapacity"] {
                    body[field] = json!(0);
                }
            }
            _ if body["Status"].is_string() => {
                return refuse("ScalingActivityInProgress", "The group is being deleted");
            }
            "UpdateAutoScalingGroup" => self.shape(&mut body, form)?,
            "SuspendProcesses" => {
                let processes = form.texts("ScalingProcesses").into_iter();
                body["SuspendedProcesses"] =
                    processes.map(|name| json!({"ProcessName": name})).collect();
            }
            "AttachLoadBalancerTargetGroups" => {
                self.check_targets(&given)?;
                targets.retain(|arn| !given.contains(&arn.as_str()));
                targets.extend(given.into_iter().map(str::to_owned));
            }
            "DetachLoadBalancerTargetGroups" => {
                targets.retain(|arn| !given.contains(&arn.as_str()));
            }
            "DetachInstances" => self.detach(key, &mut body, form)?,
            _ => panic!("Auto Scaling has no {action}"),
        }
        body["TargetGroupARNs"] = json!(targets);
        self.table.known(key).body = body;
        self.stir(key);
        Ok(json!({}))
    }

    fn describe_groups(&self, form: &Form) -> Value {
        let (names, filters) = (form.texts("AutoScalingGroupNames"), form.list("Filters"));
        let all = self.table.all_after(GROUP.prefix, form.get("NextToken")).filter(|(_, own)| {
            (names.is_empty() || names.contains(&own.text("AutoScalingGroupName")))
                && filters.iter().all(|by| passes(own, by.text("Name"), &by.texts("Values")))
        });
        let (found, next) = page(all, form.number("MaxRecords").or(Some(50)));
        let described = found.into_iter().map(|(key, group)| {
            let mut body = group.with_tags();
            if form.get("IncludeInstances") != Some("false") {
                let member = |(id, state): (&String, &Member)| {
                    json!({"InstanceId": id, "LifecycleState": format!("{state:?}")})
                };
                body["Instances"] = self.launcher.members_of(key).map(member).collect();
            }
            body
        });
        let mut reply = json!({"NextToken": next});
        reply["AutoScalingGroups"] = described.collect();
        reply
    }

    fn create_group(&mut self, form: &Form) -> Reply {
        let (name, targets) = (form.text("AutoScalingGroupName"), form.texts("TargetGroupARNs"));
        let key = GROUP.key(name);
        if self.table.peek(&key).is_some() {
            return refuse("AlreadyExists", format!("A group with the name {name} already exists"));
        }
        self.check_targets(&targets)?;
        let mut body = json!({"AutoScalingGroupName": name, "TargetGroupARNs": targets});
        self.shape(&mut body, form)?;
        self.table.add(&key, Thing::new(body, form.pairs("Tags")), &[]);
        self.stir(&key);
        Ok(json!({}))
    }

    pub(super) fn check_targets(&self, arns: &[&str]) -> Result<(), Fault> {
        if arns.iter().any(|arn| self.table.shown(arn).is_none()) {
            return refuse(INVALID, "Provided Target Groups may not be valid");
        }
        Ok(())
    }

    /// New bounds move the desired size, unless that is given too.
    fn shape(&mut self, body: &mut Value, form: &Form) -> Result<(), Fault> {
        let [min, max] =
            ["MinSize", "MaxSize"].map(|own| form.number(own).unwrap_or(size(body, own)));
        let moved = size(body, "DesiredCapacity").max(min).min(max);
        let desired = form.number("DesiredCapacity").unwrap_or(moved);
        if !(min..=max).contains(&desired) {
            return refuse(
                INVALID,
                format!("Desired capacity:{desired} must be between {min} and {max}"),
            );
        }
        for (field, size) in [("MinSize", min), ("MaxSize", max), ("DesiredCapacity", desired)] {
            body[field] = json!(size);
        }
        if let Some(subnets) = form.get("VPCZoneIdentifier") {
            let template = form.text("LaunchTemplate.LaunchTemplateId");
            for subnet in subnets.split(',') {
                self.launchable(template, subnet).map_err(|why| fault(INVALID, why.message))?;
            }
            let version = form.text("LaunchTemplate.Version");
            body["LaunchTemplate"] = json!({"LaunchTemplateId": template, "Version": version});
            body["VPCZoneIdentifier"] = json!(subnets);
            body["HealthCheckType"] = json!(form.text("HealthCheckType"));
        }
        Ok(())
    }

    fn detach(&mut self, key: &str, body: &mut Value, form: &Form) -> Result<(), Fault> {
        let ids = form.texts("InstanceIds");
        assert!(ids.len() <= MOST_TO_DETACH);
        for id in &ids {
            match self.launcher.state_in(key, id) {
                Some(Member::InService) => {}
                Some(_) => {
                    return refuse(
                        INVALID,
                        format!("The instance {id} is not in InService or Standby"),
                    );
                }
                None => {
                    return refuse(INVALID, format!("The instance {id} is not part of the group"));
                }
            }
        }
        if form.text("ShouldDecrementDesiredCapacity") == "true" {
            let left = size(body, "DesiredCapacity").checked_sub(ids.len());
            let left = left.filter(|left| *left >= size(body, "MinSize"));
            let low =
                || fault(INVALID, "Detaching without replacement violates the group's min size");
            body["DesiredCapacity"] = json!(left.ok_or_else(low)?);
        }
        for id in ids {
            self.begin_detaching(id);
        }
        Ok(())
    }
}
