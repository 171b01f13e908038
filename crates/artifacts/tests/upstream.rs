//! Upstream's addresses and checksums, against a mirror on loopback.
#![cfg(test)]

#[path = "support/site.rs"]
mod site;

use kubewright_artifacts::{Error, Pins, Upstream};
use kubewright_node::{Cpu, Digest, Form, etcd};
use kubewright_spec::versions::{
    PACKAGED_RELEASES, SUPPORTED_MINORS, UPSTREAM_RELEASES, UpstreamRelease, mirror_url,
};
use site::{Site, addresses};

const VERSION: &str = "1.34.3";

fn true_pins(kubernetes: &str, cpu: Cpu) -> Pins {
    let pin = |address: String| (address.clone(), Digest::of_bytes(&Site::content(&address)));
    addresses(kubernetes, cpu).map(pin).into()
}

/// Also checks that the failure leaves an earlier bundle alone.
async fn failure_of_bundle(site: &Site, pins: &Pins) -> Error {
    let folder = tempfile::tempdir().unwrap();
    let (upstream, out) = (site.upstream(), folder.path().join("bundle.tar"));
    std::fs::write(&out, "an earlier bundle").unwrap();
    let agents = [].into();
    let written = upstream.write_bundle(&[Cpu::Amd64], &agents, pins, folder.path(), &out, &|_| {});
    let error = written.await.unwrap_err();
    assert_eq!(std::fs::read_to_string(out).unwrap(), "an earlier bundle");
    error
}

#[tokio::test]
async fn every_minor_and_cpu_has_its_files_and_their_published_checksums() {
    let program = |path: &str| Form::Program { path: path.to_owned() };
    let archive = |folder: &str| Form::Archive { folder: folder.to_owned() };
    let forms = [
        program("/usr/local/bin/kubeadm"),
        program("/usr/local/bin/kubelet"),
        program("/usr/local/bin/kubectl"),
        archive("/usr/local"),
        program("/usr/local/sbin/runc"),
        archive("/opt/cni/bin"),
    ];
    for kubernetes in SUPPORTED_MINORS.map(|minor| format!("1.{minor}.2")) {
        let site = Site::start(&kubernetes).await;
        for cpu in Cpu::ALL {
            let parts = site.upstream().parts(cpu, &Pins::new()).await.unwrap();
            assert_eq!(parts.len(), forms.len());
            for ((part, address), form) in parts.iter().zip(addresses(&kubernetes, cpu)).zip(&forms)
            {
                assert_eq!((&part.name, &part.form), (&address, form));
                assert_eq!(part.url, Some(format!("{}/{address}", site.url)));
                assert_eq!(part.sha256, Digest::of_bytes(&Site::content(&address)));
            }

            // With every file pinned, nothing is asked of the real sites.
            let official = Upstream { files_mirror: None, ..site.upstream() };
            let pins = parts.into_iter().map(|part| (part.name, part.sha256)).collect();
            let parts = official.parts(cpu, &pins).await.unwrap();
            let urls: Vec<_> = parts.into_iter().filter_map(|part| part.url).collect();
            assert_eq!(
                urls,
                addresses(&kubernetes, cpu).map(|address| format!("https://{address}"))
            );
        }
    }
}

#[tokio::test]
async fn a_pin_is_used_as_it_is_with_no_request() {
    let site = Site::start(VERSION).await;
    let [kubeadm, ..] = addresses(VERSION, Cpu::Arm64);
    site.files.lock().unwrap().remove(&format!("{kubeadm}.sha256"));
    let pins = Pins::from([(kubeadm.clone(), Digest::of_bytes(b"as it was"))]);
    let parts = site.upstream().parts(Cpu::Arm64, &pins).await.unwrap();
    assert_eq!(parts[0].sha256, pins[&kubeadm]);
}

#[tokio::test]
async fn a_checksum_file_that_an_editor_saved_still_works() {
    let site = Site::start(VERSION).await;
    let [kubeadm, ..] = addresses(VERSION, Cpu::Amd64);
    let sum = &true_pins(VERSION, Cpu::Amd64)[&kubeadm];
    site.files.lock().unwrap().insert(format!("{kubeadm}.sha256"), format!("\u{feff}{sum}\r\n"));
    let upstream = Upstream { files_mirror: Some(format!("{}/", site.url)), ..site.upstream() };
    assert_eq!(upstream.parts(Cpu::Amd64, &Pins::new()).await.unwrap()[0].sha256, *sum);
}

#[tokio::test]
async fn what_stands_in_for_a_checksum_file_is_named() {
    let site = Site::start(VERSION).await;
    let address = format!("{}.sha256", addresses(VERSION, Cpu::Amd64)[1]);
    let url = format!("{}/{address}", site.url);
    let page = format!("\n<!DOCTYPE html>{}", "<p>Sign in</p>".repeat(10_000));
    for (text, message) in [
        (page, format!("{url} is a web page, not a checksum file")),
        (String::new(), format!("{url} holds no SHA-256 of kubelet")),
    ] {
        site.files.lock().unwrap().insert(address.clone(), text);
        let error = site.upstream().parts(Cpu::Amd64, &Pins::new()).await.unwrap_err();
        assert_eq!(error.to_string(), message);
    }
}

#[tokio::test]
async fn a_missing_file_or_checksum_file_is_named() {
    let site = Site::start(VERSION).await;
    let containerd = &addresses(VERSION, Cpu::Amd64)[3];
    for address in [containerd.clone(), format!("{containerd}.sha256sum")] {
        site.files.lock().unwrap().remove(&address).unwrap();
        let error = failure_of_bundle(&site, &Pins::new()).await;
        assert_eq!(error.to_string(), format!("cannot download {}/{address}", site.url));
        assert!(error.hint().unwrap().contains("MIRROR/HOST/PATH"));
    }
}

#[tokio::test]
async fn a_changed_file_is_refused_by_its_checksum_file_or_else_by_its_pin() {
    let site = Site::start(VERSION).await;
    let [kubeadm, ..] = addresses(VERSION, Cpu::Amd64);
    let (url, pins) = (format!("{}/{kubeadm}", site.url), true_pins(VERSION, Cpu::Amd64));
    let (old, new) = (&pins[&kubeadm], Digest::of_bytes(b"changed"));

    site.files.lock().unwrap().insert(kubeadm.clone(), "changed".to_owned());
    assert_eq!(
        failure_of_bundle(&site, &Pins::new()).await.to_string(),
        format!("{url} has the wrong SHA-256: expected {old}, got {new}")
    );

    site.files.lock().unwrap().insert(format!("{kubeadm}.sha256"), new.to_string());
    assert_eq!(
        failure_of_bundle(&site, &pins).await.to_string(),
        format!("{url} has changed: the state pins its SHA-256 as {old}, but it is {new}")
    );
}

#[tokio::test]
async fn a_password_in_a_mirror_is_refused_and_not_shown() {
    let site = Site::start(VERSION).await;
    let files_mirror = Some(site.url.replace("://", "://user:hunter2@"));
    let upstream = Upstream { files_mirror, ..site.upstream() };
    let error = upstream.parts(Cpu::Amd64, &Pins::new()).await.unwrap_err();
    assert_eq!(error.to_string(), "`artifacts.mirrors.files` may not hold a user name or password");
    assert!(!format!("{error:?}").contains("hunter2"));
}

#[test]
fn an_images_mirror_is_https_unless_it_says_otherwise() {
    assert_eq!(mirror_url("registry.example.com"), "https://registry.example.com");
    assert_eq!(mirror_url("10.0.0.1:5000/k8s/"), "https://10.0.0.1:5000/k8s");
    assert_eq!(mirror_url("http://10.0.0.1:5000/"), "http://10.0.0.1:5000");
}

#[test]
fn only_supported_minors_are_found_and_both_tables_agree_on_the_sandbox() {
    let (oldest, newest) = SUPPORTED_MINORS.into_inner();
    for unknown in
        [format!("1.{}.0", oldest - 1), format!("1.{}.0", newest + 1), format!("2.{oldest}.0")]
    {
        assert_eq!(UpstreamRelease::find(&unknown), None);
    }
    for release in PACKAGED_RELEASES {
        assert_eq!(UpstreamRelease::find(release.kubernetes).unwrap().pause, release.pause);
    }
}

#[test]
fn the_etcd_of_each_minor_may_be_upgraded_to_that_of_the_next() {
    for (old, new) in UPSTREAM_RELEASES.iter().zip(&UPSTREAM_RELEASES[1..]) {
        assert_eq!(etcd::check_upgrade(old.etcd_tag, new.etcd_tag), Ok(()), "to 1.{}", new.minor);
    }
}
