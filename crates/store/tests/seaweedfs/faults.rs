//! Stores, networks and settings that are at fault.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::time::{Duration, Instant};

use kubewright_lab::s3::S3;
use kubewright_store::{Backend as _, Bucket, BucketSettings, Error, Place};
use object_store::client::HttpRequest;
use tokio::time::sleep;

use crate::proxy::{Fate, Proxy};
use crate::{SHORT_TERM, Site, lock, note, open};

fn is_probe(request: &HttpRequest) -> bool {
    request.uri().path().contains("/probe-")
}

#[tokio::test]
async fn a_store_that_ignores_a_condition_is_refused() {
    let site = Site::new("unconditional");
    for header in ["If-None-Match", "If-Match"] {
        let proxy = Proxy::start(&site.s3, move |request| {
            request.headers_mut().remove(header);
            Fate::Pass
        });
        let error = lock(&site.hasty_place(&proxy.endpoint), 1).await.unwrap_err().to_string();
        assert!(error.ends_with(&format!("lock: the store ignores {header}")), "{error}");
        assert_eq!(site.objects(), [""; 0]);
    }
}

#[tokio::test]
async fn without_conditional_deletes_markers_stand_for_what_is_removed() {
    let site = Site::new("markers");
    let proxy = Proxy::start(&site.s3, |request| {
        if request.method() == "DELETE" {
            request.headers_mut().remove("If-Match");
        }
        Fate::Pass
    });
    let place = Place::Bucket(site.bucket(&proxy.endpoint));
    for pid in 0..2 {
        let guard = place.lock(&crate::holder(pid), &|text| panic!("{text}")).await.unwrap();
        assert_eq!(guard.abandoned_by(), None);
        site.create(&place).await.erase().await.unwrap();
        guard.release().await.unwrap();
        assert_eq!(site.journal().await, None);
        assert_eq!(site.objects(), ["lock", "state.json"]);
    }
}

#[tokio::test]
async fn a_write_whose_answer_is_lost_is_a_success() {
    let site = Site::new("lost-answers");
    let mut seen = BTreeSet::new();
    let proxy = Proxy::start(&site.s3, move |request| {
        let what = (request.uri().to_string(), request.body().as_bytes().cloned());
        let first = request.method() != "GET" && seen.insert(what);
        if first { Fate::LoseAnswer } else { Fate::Pass }
    });
    let place = site.hasty_place(&proxy.endpoint);
    let guard = lock(&place, 1).await.unwrap();
    let mut store = site.create(&place).await;
    sleep(SHORT_TERM).await;
    note(&mut store, "once").await.unwrap();
    assert_eq!(site.journal().await.unwrap(), ["once"]);
    store.erase().await.unwrap();
    guard.release().await.unwrap();
    assert_eq!(site.objects(), [""; 0]);
}

#[tokio::test]
async fn requests_that_arrive_late_do_not_harm_the_next_cluster() {
    let site = Site::new("late");
    let mut seen = BTreeSet::new();
    let proxy = Proxy::start(&site.s3, move |request| {
        let what = (request.uri().to_string(), request.body().as_bytes().cloned());
        let first = request.method() != "GET" && !is_probe(request) && seen.insert(what);
        if first { Fate::Delay } else { Fate::Pass }
    });
    let old = Place::Bucket(site.bucket(&proxy.endpoint));
    let guard = lock(&old, 1).await.unwrap();
    let mut store = site.create(&old).await;
    note(&mut store, "old").await.unwrap();
    store.erase().await.unwrap();
    guard.release().await.unwrap();

    let new = site.place();
    let _guard = lock(&new, 2).await.unwrap();
    let mut store = site.create(&new).await;
    assert!(proxy.deliver_delayed() >= 5);
    assert_eq!(site.objects(), ["lock", "state.json"]);
    note(&mut store, "new").await.unwrap();
}

#[tokio::test]
async fn reading_needs_no_write_and_no_lock() {
    let site = Site::new("reader");
    let proxy = Proxy::start(&site.s3, |request| {
        assert_eq!(request.method(), "GET");
        Fate::Pass
    });
    let (reader, writer) = (Place::Bucket(site.bucket(&proxy.endpoint)), site.place());
    assert_eq!(reader.read().await.unwrap(), None);
    let _guard = lock(&writer, 1).await.unwrap();
    site.create(&writer).await;
    assert!(site.open(&reader).await.state().is_some());
}

#[tokio::test]
async fn a_store_that_cannot_be_read_is_never_empty() {
    let site = Site::new("unreadable");
    let good = site.settings(&site.s3.endpoint());
    let key = |access: &str, secret: &str| BucketSettings {
        credentials: Some((access.into(), secret.into())),
        ..good.clone()
    };
    let web_server = Proxy::start(&site.s3, |_| Fate::Answer("404 Not Found"));
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let cases = [
        (BucketSettings { url: "s3://typo".into(), ..good.clone() }, "NoSuchBucket", "create"),
        (key("unknown", S3::SECRET_KEY), "InvalidAccessKeyId", "state.credentials"),
        (key(S3::ACCESS_KEY, "hunter2"), "SignatureDoesNotMatch", "state.credentials"),
        (site.settings(&web_server.endpoint), "the answer is 404 Not Found", "state.endpoint"),
        (site.settings(&format!("http://{closed}")), "Connection refused", "state.endpoint"),
    ];
    let check = async |(settings, cause, hint): (BucketSettings, &str, &str)| {
        let endpoint = settings.endpoint.clone().unwrap();
        let (place, since) =
            (Place::Bucket(Bucket::new(settings, "demo").unwrap()), Instant::now());
        // In this order, to show that the lock does not create the bucket.
        for error in
            [lock(&place, 1).await.unwrap_err(), open(&place, &site.key).await.unwrap_err()]
        {
            let text = error.to_string();
            assert!(matches!(error, Error::Bucket { .. }), "{text}");
            assert!(text.contains(cause) && text.contains(&endpoint), "{text}");
            assert!(error.hint().unwrap().contains(hint) && !text.contains("hunter2"), "{text}");
        }
        assert!(since.elapsed() < Duration::from_secs(15));
    };
    futures::future::join_all(cases.map(check)).await;
}
