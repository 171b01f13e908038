//! Contenders, and holders that live, die or sleep.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::future::join_all;
use kubewright_store::{Backend as _, Error, Place};
use tokio::time::sleep;

use crate::common::holder;
use crate::proxy::{Fate, Proxy};
use crate::{SHORT_TERM, Site, lock, note};

#[tokio::test]
async fn of_many_contenders_never_two_hold_the_lock() {
    let site = Site::new("contenders");
    let (inside, turns, refusals) = (Cell::new(false), Cell::new(0), Cell::new(0));
    let contend = async |pid| {
        let place = site.place();
        while turns.get() < 10 {
            match lock(&place, pid).await {
                Ok(guard) => {
                    assert!(!inside.replace(true), "two hold the lock");
                    assert_eq!(guard.abandoned_by(), None);
                    sleep(Duration::from_millis(100)).await;
                    place.check_lock().unwrap();
                    turns.set(turns.get() + 1);
                    inside.set(false);
                    guard.release().await.unwrap();
                }
                Err(Error::Locked(_)) => refusals.set(refusals.get() + 1),
                Err(error) => panic!("{error}"),
            }
        }
    };
    // SeaweedFS lets one of several simultaneous writes through, and puts the others to sleep for
    // ever longer, in step. The fifth in such a queue outlasts the request's time limit.
    join_all((0..3).map(contend)).await;
    assert!(refusals.get() > 0);
    assert_eq!(site.objects(), [""; 0]);
}

#[tokio::test]
async fn a_live_holder_is_named_and_a_dead_one_replaced_by_one_waiter() {
    let site = Site::new("takeover");
    let endpoint = site.s3.endpoint();
    let first = site.hasty_place(&endpoint);
    let guard = lock(&first, 1).await.unwrap();
    sleep(SHORT_TERM).await;
    first.check_lock().unwrap();

    let (told, since) = (RefCell::new(Vec::new()), Instant::now());
    let tell = |text: &str| told.borrow_mut().push(text.to_owned());
    let refused = site.place().lock(&holder(2), &tell).await;
    assert!(matches!(refused, Err(Error::Locked(Some(named))) if named == holder(1)));
    assert!(since.elapsed() < SHORT_TERM);
    assert!(matches!(&told.take()[..], [text] if text.contains(&holder(1).to_string())));

    drop(guard);
    assert!(first.check_lock().is_err());
    // Lets a renewal that was on its way arrive.
    sleep(SHORT_TERM / 10).await;
    let since = Instant::now();
    let wait = async |pid| {
        let place = Place::Bucket(site.bucket(&endpoint).with_term(SHORT_TERM * 2 / 3));
        let outcome = lock(&place, pid).await;
        assert!(since.elapsed() >= SHORT_TERM, "the holder's longer term counts: {outcome:?}");
        outcome
    };
    let (won, lost): (Vec<_>, _) =
        join_all((3..6).map(wait)).await.into_iter().partition(Result::is_ok);
    assert!(matches!(&won[..], [Ok(guard)] if guard.abandoned_by() == Some(&holder(1))), "{won:?}");
    assert!(lost.iter().all(|outcome| matches!(outcome, Err(Error::Locked(Some(_))))), "{lost:?}");
}

#[tokio::test]
async fn a_holder_that_is_cut_off_stops_before_the_takeover_and_changes_nothing() {
    let site = Site::new("cut-off");
    let cut = Arc::new(AtomicBool::new(false));
    let is_cut = cut.clone();
    let proxy = Proxy::start(&site.s3, move |request| {
        let blocked = is_cut.load(Ordering::SeqCst) && request.method() == "PUT";
        if blocked { Fate::Answer("403 Forbidden") } else { Fate::Pass }
    });
    let (first, second) =
        (site.hasty_place(&proxy.endpoint), site.hasty_place(&site.s3.endpoint()));
    let old_guard = lock(&first, 1).await.unwrap();
    let mut stale = site.create(&first).await;
    cut.store(true, Ordering::SeqCst);
    sleep(SHORT_TERM / 10).await;

    let stops = async {
        sleep(SHORT_TERM * 2 / 3).await;
        let error = stale.backend().check_lock().unwrap_err().to_string();
        assert!(error.contains("last renewed") && error.contains("403 Forbidden"), "{error}");
    };
    let (guard, ()) = tokio::join!(lock(&second, 2), stops);
    let _guard = guard.unwrap();
    cut.store(false, Ordering::SeqCst);
    assert!(matches!(note(&mut stale, "stale").await, Err(Error::LockLost { .. })));
    assert!(matches!(stale.erase().await, Err(Error::LockLost { .. })));

    sleep(SHORT_TERM / 3).await;
    let error = stale.backend().check_lock().unwrap_err().to_string();
    assert!(error.ends_with(&format!("{} has taken it over", holder(2))), "{error}");
    old_guard.release().await.unwrap();
    assert_eq!(site.objects(), ["lock", "state.json"]);
    assert_eq!(site.journal().await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_suspended_holder_is_stale_until_it_has_renewed() {
    let site = Site::new("suspended");
    let place = site.hasty_place(&site.s3.endpoint());
    let _guard = lock(&place, 1).await.unwrap();
    std::thread::sleep(SHORT_TERM * 2 / 3);
    assert!(place.check_lock().unwrap_err().to_string().contains("suspended"));
    sleep(SHORT_TERM / 3).await;
    place.check_lock().unwrap();
}
