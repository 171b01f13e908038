//! Playbooks as hooks.

use std::cell::RefCell;
use std::net::TcpListener;
use std::time::{Duration, Instant};

use kubewright_hooks::{check, playbook_digest, require_ansible, run};
use kubewright_node::{Failure, FailureKind, NodeName};

use crate::bench::Bench;

const ALL: &str = "cp w1 w2";

fn names(nodes: &str) -> Vec<NodeName> {
    nodes.split_whitespace().map(NodeName::new).collect()
}

/// In the order of the nodes' names.
async fn outcomes(bench: &Bench, playbook: &str, nodes: &str) -> Vec<Result<(), Failure>> {
    let playbook = bench.write("site.yml", playbook);
    let outcomes = run(&playbook, &bench.directory, &names(nodes), &|_| ()).await;
    outcomes.expect("it runs").into_values().collect()
}

async fn causes(bench: &Bench, playbook: &str, nodes: &str) -> Vec<String> {
    let cause = |outcome: Result<_, Failure>| outcome.map_or_else(|f| f.cause, |()| "ok".into());
    outcomes(bench, playbook, nodes).await.into_iter().map(cause).collect()
}

async fn until(condition: impl Fn() -> bool) {
    let since = Instant::now();
    while !condition() {
        assert!(since.elapsed() < Duration::from_secs(30), "waited in vain");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

#[tokio::test]
async fn a_playbook_runs_on_the_chosen_nodes_and_a_hand_edit_is_drift() {
    require_ansible().unwrap();
    let bench = Bench::new();
    let playbook = bench.write(
        "site.yml",
        r#"
- hosts: all
  tasks:
    - {raw: "echo $NODE $BECAME", register: who, changed_when: false, check_mode: false, name: Ask}
    - name: Write the [motd] *
      copy:
        content: "{{ who.stdout_lines[0] }} of {{ groups.all | length }}"
        dest: "{{ playbook_dir }}/{{ inventory_hostname }}/motd"
      notify: Tell
  handlers:
    - {name: Tell, debug: {msg: "a\nchanged: [cp]"}}
"#,
    );
    let (digest, nodes) = (playbook_digest(&playbook).unwrap(), names("cp w1"));
    let tasks = RefCell::new(Vec::new());
    let progress = |task: &str| tasks.borrow_mut().push(task.to_owned());
    let outcomes = run(&playbook, &bench.directory, &nodes, &progress).await.unwrap();
    assert_eq!(outcomes, nodes.iter().map(|node| (node.clone(), Ok(()))).collect());
    assert_eq!(tasks.take(), ["Ask", "Write the [motd] *", "Tell"]);
    assert_eq!(fs_err::read_to_string(bench.path("w1/motd")).unwrap(), "w1 yes of 3");
    assert!(!bench.path("w2/motd").exists());
    assert_eq!(playbook_digest(&playbook).unwrap(), digest);
    until(|| bench.connections() == 0).await;

    bench.write("w1/motd", "edited");
    let drift = check(&playbook, &bench.directory, &nodes).await.unwrap();
    let drift: Vec<_> = drift.into_values().collect();
    assert_eq!(drift, [Ok(vec![]), Ok(vec!["Write the [motd] *".to_owned()])]);
    assert_eq!(fs_err::read_to_string(bench.path("w1/motd")).unwrap(), "edited");
}

#[tokio::test]
async fn a_failure_is_its_own_nodes_and_has_the_task_the_message_and_the_log() {
    let playbook = r"
- hosts: all
  tasks:
    - {name: Tell, debug: {msg: hunter2}}
    - {name: Ignored, fail: {}, ignore_errors: true}
    - block: [{name: Rescued, fail: {}}]
      rescue: [{name: Rescue, debug: {}}]
    - block:
        - {name: Mount, raw: 'echo no disk; exit {{ item }}', loop: [3, 0], when: inventory_hostname == 'w1'}
      always:
        - {name: Tidy, fail: {}, ignore_errors: true}
    - {name: Secret, fail: {msg: hunter2}, no_log: true, when: inventory_hostname == 'w2'}
";
    let outcomes = outcomes(&Bench::new(), playbook, ALL).await;
    let [Ok(()), Err(loud), Err(quiet)] = &outcomes[..] else { panic!("{outcomes:#?}") };
    assert!(loud.cause.starts_with("the task \"Mount\" failed on w1: "), "{loud}");
    assert!(loud.cause.contains("non-zero return code"), "{loud}");
    let log = &loud.log.as_ref().unwrap().lines;
    assert!(
        ["ok: Tell", "failed: Mount", "no disk"].iter().all(|l| log.contains(&(*l).into())),
        "{log:?}"
    );
    assert!(
        quiet.cause.starts_with("the task \"Secret\" failed on w2: the output has been hidden")
    );
    assert!(!format!("{outcomes:?}").contains("hunter2"));
}

#[tokio::test]
async fn a_node_that_anothers_failure_cut_short_has_not_succeeded() {
    let bench = Bench::new();
    let (first, last) = ("{debug: {}}", "- {hosts: all, tasks: [debug: {}]}");
    let fail = "{name: Try, fail: {msg: broken}, when: inventory_hostname == 'cp'}";
    for playbook in [
        format!("- {{hosts: all, any_errors_fatal: true, tasks: [{first}, {fail}, {first}]}}"),
        format!("{last}\n- {{hosts: control_plane, tasks: [{fail}]}}\n{last}"),
        format!("- {{hosts: all, serial: 1, order: sorted, tasks: [{fail}]}}"),
    ] {
        let stopped = "Ansible stopped after a failure on cp, so w1 may lack some tasks";
        let expected = ["the task \"Try\" failed on cp: broken", stopped];
        assert_eq!(causes(&bench, &playbook, "cp w1").await, expected, "{playbook}");
    }
}

#[tokio::test]
async fn a_node_that_no_play_matches_has_not_succeeded() {
    let playbook = "- {hosts: workers, tasks: [{debug: {}, when: false}]}";
    let causes = causes(&Bench::new(), playbook, "cp w1").await;
    assert_eq!(causes, ["no play of the playbook has a task for cp", "ok"]);
}

#[tokio::test]
async fn a_changed_key_a_refused_key_and_a_dead_host_are_never_no_drift() {
    let mut bench = Bench::new();
    let hangs_up = TcpListener::bind("127.0.0.1:0").unwrap();
    bench.directory.nodes[0].login.port = hangs_up.local_addr().unwrap().port();
    std::thread::spawn(move || hangs_up.incoming().for_each(drop));
    bench.directory.nodes[1].login.keys = bench.directory.nodes[0].login.keys.clone();
    bench.directory.nodes[2].login.host_key = bench.strange_key("ecdsa");
    let tasks = "[{name: Ping, raw: 'true', check_mode: false}]";
    let playbook = format!("- {{hosts: all, ignore_unreachable: true, tasks: {tasks}}}");

    let drift = check(&bench.write("site.yml", &playbook), &bench.directory, &names(ALL)).await;
    let failures: Vec<_> = drift.unwrap().into_values().map(Result::unwrap_err).collect();
    let kinds: Vec<_> = failures.iter().map(|failure| failure.kind).collect();
    assert_eq!(kinds, [FailureKind::Transient, FailureKind::Permanent, FailureKind::Permanent]);
    assert!(failures[0].cause.starts_with("Ansible cannot reach cp for the task \"Ping\": "));
    assert!(failures[1].cause.contains("Permission denied"), "{failures:#?}");
    assert!(failures[2].cause.ends_with("Host key verification failed."), "{failures:#?}");

    let causes = causes(&bench, &format!("- {{hosts: all, tasks: {tasks}}}"), "w2").await;
    assert_eq!(causes, [failures[2].cause.as_str()]);
}

#[tokio::test]
async fn a_playbook_that_cannot_run_is_an_error_of_its_own() {
    let bench = Bench::new();
    let attempt = async |name: &str, nodes: &str| {
        run(&bench.path(name), &bench.directory, &names(nodes), &|_| ()).await
    };
    bench.write("site.yml", "- {hosts: all, roles: [nowhere]}");
    let failure = attempt("site.yml", ALL).await.unwrap_err();
    assert!(
        failure.cause.contains("site.yml: ") && failure.cause.contains("'nowhere'"),
        "{failure}"
    );
    assert!(failure.log.unwrap().lines.len() > 1);
    assert!(attempt("absent.yml", ALL).await.unwrap_err().cause.contains("No such file"));
    assert!(
        attempt("site.yml", "w9").await.unwrap_err().cause.ends_with("w9 is not in the inventory")
    );
    assert!(attempt("site.yml", "").await.unwrap().is_empty());
}

#[tokio::test]
async fn dropping_the_run_ends_ansible_and_its_connections() {
    let bench = Bench::new();
    let playbook = bench.write(
        "site.yml",
        r"
- hosts: all
  tasks:
    - raw: touch ~/started; sleep 20
    - raw: touch ~/went-on
",
    );
    let nodes = names("cp w1");
    let started = || ["cp/started", "w1/started"].iter().all(|name| bench.path(name).exists());
    tokio::select! {
        outcome = run(&playbook, &bench.directory, &nodes, &|_| ()) => panic!("{outcome:?}"),
        () = until(started) => {}
    }
    let since = Instant::now();
    let names_the_playbook = |process: fs_err::DirEntry| {
        let arguments = fs_err::read_to_string(process.path().join("cmdline"));
        arguments.is_ok_and(|arguments| arguments.contains(playbook.to_str().unwrap()))
    };
    until(|| !fs_err::read_dir("/proc").unwrap().flatten().any(names_the_playbook)).await;
    until(|| bench.connections() == 0).await;
    assert!(since.elapsed() < Duration::from_secs(10));
    assert!(!bench.path("cp/went-on").exists());
}
