//! A create whose reply was lost, while somebody else made the same.

use kubewright_lab::cloud::Faults;
use serde_json::json;

use crate::{APPLY, SMALL, Site, plant_strangers, tag, text};

fn untagged(site: &Site, noun: &str) -> Vec<String> {
    let all = site.all(noun).into_iter().filter(|own| tag(own, "Name").is_none());
    all.map(|own| text(&own[format!("{noun}Id")])).collect()
}

/// Kills `apply` at its first create of this kind, and gives what that has made.
fn lose_create(site: &Site, noun: &str, has_effect: bool) -> Option<String> {
    let writes =
        Site::applied(SMALL).account.take_calls().into_iter().filter(|call| !call.only_reads());
    let writes: Vec<_> = writes.map(|call| call.action).collect();
    let (known, action) = (untagged(site, noun), format!("Create{noun}"));
    // The key pair is made beside the first of them, so it is left to the user's.
    let number = writes
        .iter()
        .filter(|own| *own != "CreateKeypair")
        .position(|own| *own == action)
        .map(|index| index + 1);
    site.edit("ssh: {", "ssh: {keyPair: team, ");
    site.account.set_faults(&Faults {
        stall: number.filter(|_| has_effect),
        stall_before: number.filter(|_| !has_effect),
        ..Faults::default()
    });
    assert!(site.start(APPLY).kill_when(|| site.account.has_stalled()).is_none());
    site.account.set_faults(&Faults::default());
    untagged(site, noun).into_iter().find(|id| !known.contains(id))
}

/// Gives the id of the new one of this kind.
fn meddle(site: &mut Site, noun: &str) -> String {
    let (earlier, known) = (site.account.census(), untagged(site, noun));
    plant_strangers(&site.account);
    site.before.extend(site.account.census().into_iter().filter(|line| !earlier.contains(line)));
    untagged(site, noun).into_iter().find(|id| !known.contains(id)).expect("it was made")
}

#[test]
fn candidates_are_reported_and_only_the_named_one_is_adopted() {
    for (noun, command) in
        [("Net", APPLY), ("InternetService", "destroy --yes"), ("PublicIp", APPLY)]
    {
        let mut site = Site::new(SMALL);
        let old = untagged(&site, noun).remove(0);
        let ours = lose_create(&site, noun, true).expect("the call had its effect");
        let theirs = meddle(&mut site, noun);
        let census = site.account.census();
        site.assert_fails(command, &["was lost", &ours, &theirs, "--adopt"]);
        site.assert_fails(
            &format!("{command} --adopt {old}"),
            &[&format!("{old} is not a resource")],
        );
        assert_eq!(site.account.census(), census);
        site.kubewright(&format!("{command} --adopt {ours}")).output();
        assert!(!untagged(&site, noun).contains(&ours));
        site.assert_destroyed();
    }
}

#[test]
fn a_lone_candidate_is_not_taken_for_ours() {
    let mut site = Site::new(SMALL);
    assert_eq!(lose_create(&site, "Net", false), None);
    let theirs = meddle(&mut site, "Net");
    site.assert_fails("plan", &[&theirs, "--adopt none"]);
    site.kubewright(&format!("{APPLY} --adopt none")).output();
    site.assert_settled();
    assert_eq!(
        site.account.call("ReadNets", &json!({"Filters": {"NetIds": [theirs]}}))["Nets"][0]["Tags"],
        json!([])
    );
    site.assert_destroyed();
}
