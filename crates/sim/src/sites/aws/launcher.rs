//! What groups do by themselves: they launch, replace what is unhealthy, and shed a surplus.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kubewright_cloud::fields::Fields as _;
use serde_json::json;

use super::Amazon;
use super::groups::size;
use super::machines::GROUP_TAG;
use super::wire::{Fault, refuse};
use crate::sites::{Bucket, Event};

const REACTION_SECONDS: u64 = 10;
const HEALTH_CHECK_SECONDS: u64 = 90;
const DETACHING_SECONDS: u64 = 35;
/// The documented bucket of `RunInstances`, in machines. That groups draw on it is a guess.
const USUAL_RATION: (u32, Duration) = (1000, Duration::from_millis(500));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Member {
    Pending,
    InService,
    Detaching,
    Terminating,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Launcher {
    members: BTreeMap<String, BTreeMap<String, Member>>,
    group_of: BTreeMap<String, String>,
    /// The groups that are about to look at their size.
    stirred: BTreeSet<String>,
    /// How many launches a full bucket holds, and the time in which one is added.
    ration: Option<(u32, Duration)>,
    launches: Bucket,
}

impl Launcher {
    pub(super) fn members_of(
        &self,
        group: &str,
    ) -> impl Iterator<Item = (&String, &Member)> + use<'_> {
        self.members.get(group).into_iter().flatten()
    }

    pub(super) fn state_in(&self, group: &str, id: &str) -> Option<Member> {
        self.members.get(group)?.get(id).copied()
    }

    pub(super) fn admit(&mut self, group: &str, id: &str, state: Member) {
        self.members.entry(group.to_owned()).or_default().insert(id.to_owned(), state);
        self.group_of.insert(id.to_owned(), group.to_owned());
    }

    /// Gives the group, if the machine was in one of these states.
    fn shift(&mut self, id: &str, from: &[Member], to: Member) -> Option<String> {
        let group = self.group_of.get(id)?;
        *self.members.get_mut(group)?.get_mut(id).filter(|state| from.contains(state))? = to;
        Some(group.clone())
    }

    fn take_turn(&mut self, now: Duration) -> Result<(), Fault> {
        let (burst, refill) = self.ration.unwrap_or(USUAL_RATION);
        if !self.launches.take(now, burst, refill) {
            return refuse("RequestLimitExceeded", "Request limit exceeded");
        }
        Ok(())
    }
}

impl Amazon {
    /// All groups together then launch one machine in this time.
    pub fn ration_launches(&mut self, time: Duration) {
        self.launcher.ration = Some((1, time));
    }

    pub(super) fn stir(&mut self, group: &str) {
        if self.launcher.stirred.insert(group.to_owned()) {
            self.later(REACTION_SECONDS, group, Self::balance);
        }
    }

    fn balance(&mut self, group: &str) {
        self.launcher.stirred.remove(group);
        let body = &self.table.known(group).body;
        let desired = size(body, "DesiredCapacity");
        if body["Status"].is_string() && self.launcher.members_of(group).next().is_none() {
            return self.table.remove(group);
        }
        let counted = self.launcher.members_of(group);
        let counted =
            counted.filter(|(_, state)| matches!(state, Member::Pending | Member::InService));
        let counted: Vec<_> = counted.map(|(id, _)| id.clone()).collect();
        // Only a call of ours makes a surplus.
        for id in counted.iter().skip(desired) {
            self.expel(id, Event::Deleted);
        }
        for _ in counted.len()..desired {
            let why = self.launch_in(group).err().map(|fault| fault.message);
            let status = if why.is_some() { "Failed" } else { "Successful" };
            self.table.known(group).notes =
                json!([{"StatusCode": status, "StatusMessage": why, "StartTime": self.time()}]);
            if why.is_some() {
                return self.stir(group);
            }
        }
    }

    fn launch_in(&mut self, group: &str) -> Result<(), Fault> {
        self.launcher.take_turn(self.table.now)?;
        let thing = self.table.known(group).clone();
        self.check_targets(&thing.body.texts("TargetGroupARNs").collect::<Vec<_>>())?;
        let subnets: Vec<_> = thing.text("VPCZoneIdentifier").split(',').collect();
        let subnet = subnets[self.launcher.group_of.len() % subnets.len()];
        let template = thing.body["LaunchTemplate"].text("LaunchTemplateId");
        let version = self.launchable(template, subnet)?;
        let id = self.launch(&version, subnet, thing.text("AutoScalingGroupName"));
        self.launcher.admit(group, &id, Member::Pending);
        Ok(())
    }

    pub(super) fn enter_service(&mut self, id: &str) {
        self.launcher.shift(id, &[Member::Pending], Member::InService);
    }

    /// Until its group notices, a machine that has stopped or gone still counts.
    pub(super) fn fail_health_check(&mut self, id: &str) {
        self.later(HEALTH_CHECK_SECONDS, id, |account, id| account.expel(id, Event::Lost));
    }

    fn expel(&mut self, id: &str, event: fn(String) -> Event) {
        let counted = [Member::Pending, Member::InService];
        let Some(group) = self.launcher.shift(id, &counted, Member::Terminating) else { return };
        self.terminate(id, event);
        self.stir(&group);
        if self.table.known(id).is_gone {
            self.leave_group(id);
        }
    }

    pub(super) fn leave_group_if_ending(&mut self, id: &str) {
        let group = self.launcher.group_of.get(id);
        if group.and_then(|group| self.launcher.state_in(group, id)) == Some(Member::Terminating) {
            self.leave_group(id);
        }
    }

    pub(super) fn begin_detaching(&mut self, id: &str) {
        self.launcher.shift(id, &[Member::InService], Member::Detaching);
        self.later(DETACHING_SECONDS, id, |account, id| {
            account.table.known(id).tags.remove(GROUP_TAG);
            account.leave_group(id);
        });
    }

    fn leave_group(&mut self, id: &str) {
        let group = self.launcher.group_of.remove(id).expect("it is a member");
        self.launcher.members.entry(group.clone()).or_default().remove(id);
        self.stir(&group);
    }
}
