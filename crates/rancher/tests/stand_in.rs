//! The client against the lab's stand-in for Rancher.

use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use kubewright_engine::Rancher as _;
use kubewright_lab::rancher::{Call, Mishap, Rancher};
use kubewright_node::rancher::Listing;
use kubewright_node::{ClusterId, Failure, FailureKind, Secret};
use kubewright_rancher::Server;

const NAME: &str = "shop";
/// As often as the client makes a call that may be repeated.
const ATTEMPTS: usize = 4;

fn id() -> ClusterId {
    ClusterId::new("k3v9x0q2m7c1b8z4n6w5")
}

fn connect(url: &str, token: &str, authority: &str) -> Result<Server, Failure> {
    #[expect(deprecated, reason = "ring is the one TLS provider of the workspace")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Server::new(url, Secret::new(token.to_owned()), &[authority.as_bytes().to_vec()])
}

fn start() -> (Rancher, Server) {
    let rancher = Rancher::start();
    let server = connect(&rancher.url(), &rancher.token(), &rancher.authority());
    (rancher, server.expect("the settings are sound"))
}

fn secret(rancher: &Rancher) -> String {
    rancher.manifest_secret(NAME).expect("the cluster has a token")
}

fn pending() -> Listing {
    Listing::Inactive { state: "pending".to_owned() }
}

#[track_caller]
fn assert_told(failure: &Failure, kind: FailureKind, words: &str) {
    assert_eq!(failure.kind, kind, "{failure:?}");
    assert!(format!("{failure:?}").contains(words), "{failure:?}");
}

#[tokio::test]
async fn a_cluster_is_registered_once_and_removed_once() {
    let (rancher, server) = start();
    assert_eq!(server.find(&id(), NAME).await.unwrap(), Listing::Absent);

    let manifest = server.register(&id(), NAME).await.unwrap();
    assert!(manifest.expose().contains(&STANDARD.encode(secret(&rancher))));
    assert_eq!(server.register(&id(), NAME).await.unwrap().expose(), manifest.expose());
    assert_eq!(rancher.count(Call::CreateCluster), 1);
    assert_eq!(server.find(&id(), NAME).await.unwrap(), pending());

    let failure = server.await_active(&id(), Duration::from_millis(200)).await.unwrap_err();
    assert_told(&failure, FailureKind::Permanent, "no agent has connected yet");
    rancher.agent_connects(&secret(&rancher));
    rancher.spoil(Call::ListClusters, Mishap::Status(503), ATTEMPTS);
    server.await_active(&id(), Duration::from_mins(1)).await.unwrap();
    assert_eq!(server.find(&id(), "renamed").await.unwrap(), Listing::Active);

    for _ in 0..2 {
        server.remove(&id()).await.unwrap();
        assert_eq!(rancher.clusters().len(), 0);
    }
    assert_eq!(rancher.count(Call::DeleteCluster), 1);
    let failure = server.await_active(&id(), Duration::from_mins(1)).await.unwrap_err();
    assert_told(&failure, FailureKind::Permanent, "has been removed");
}

#[tokio::test]
async fn lost_replies_leave_no_twin() {
    let (rancher, server) = start();
    rancher.spoil(Call::CreateCluster, Mishap::LostReply, 1);
    assert_eq!(server.register(&id(), NAME).await.unwrap_err().kind, FailureKind::OutcomeUnknown);
    // So early, Rancher calls it active for want of conditions.
    assert_eq!(server.find(&id(), NAME).await.unwrap(), pending());

    for call in [Call::ListTokens, Call::CreateToken, Call::DownloadManifest, Call::DeleteCluster] {
        rancher.spoil(call, Mishap::LostReply, 1);
    }
    server.register(&id(), NAME).await.unwrap();
    assert_eq!(rancher.clusters(), [NAME]);
    assert_eq!(rancher.count(Call::CreateCluster), 1);
    server.remove(&id()).await.unwrap();
    assert_eq!(rancher.clusters().len(), 0);
}

#[tokio::test]
async fn a_create_that_a_gateway_gave_up_on_is_not_repeated() {
    let (rancher, server) = start();
    rancher.spoil(Call::CreateCluster, Mishap::Status(504), 1);
    assert_eq!(server.register(&id(), NAME).await.unwrap_err().kind, FailureKind::OutcomeUnknown);
    assert_eq!(rancher.count(Call::CreateCluster), 1);
}

#[tokio::test]
async fn a_namesake_is_never_touched() {
    let (rancher, server) = start();
    rancher.add_foreign_cluster("Shop");
    server.register(&ClusterId::new("another"), "blog").await.unwrap();
    for name in [NAME, "blog"] {
        assert_eq!(server.find(&id(), name).await.unwrap(), Listing::Taken);
        let failure = server.register(&id(), name).await.unwrap_err();
        assert_told(&failure, FailureKind::Permanent, "another cluster named");
    }
    server.remove(&id()).await.unwrap();
    assert_eq!(rancher.clusters(), ["Shop", "blog"]);
    assert_eq!((rancher.count(Call::CreateCluster), rancher.count(Call::DeleteCluster)), (1, 0));
}

#[tokio::test]
async fn a_cluster_that_is_being_removed_is_inactive_and_can_be_registered_anew() {
    let (rancher, server) = start();
    server.register(&id(), NAME).await.unwrap();
    let old = secret(&rancher);
    rancher.agent_connects(&old);
    // The removal is given up at its first pause.
    let id = id();
    let deleted = async {
        while rancher.count(Call::DeleteCluster) == 0 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::select! {
        () = deleted => {}
        outcome = server.remove(&id) => panic!("it ended early: {outcome:?}"),
    }
    let removing = Listing::Inactive { state: "removing".to_owned() };
    assert_eq!(server.find(&id, NAME).await.unwrap(), removing);
    server.register(&id, NAME).await.unwrap();
    assert_ne!(secret(&rancher), old);
}

#[tokio::test]
async fn all_pages_are_read_from_the_named_server_wherever_its_links_lead() {
    let ((rancher, server), elsewhere) = (start(), Rancher::start());
    rancher.set_server_url(&elsewhere.url());
    let names = ["a", "b", "c", "d", "e"];
    for name in names {
        rancher.add_foreign_cluster(name);
    }
    assert_eq!(server.find(&id(), "e").await.unwrap(), Listing::Taken);
    let manifest = server.register(&id(), NAME).await.unwrap();
    assert!(manifest.expose().contains(&STANDARD.encode(secret(&rancher))));
    server.remove(&id()).await.unwrap();
    assert_eq!(rancher.clusters(), names);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (rancher, elsewhere) = (Rancher::start(), Rancher::start());
    let both = [rancher.authority(), elsewhere.authority()].concat();
    let server = connect(&rancher.url(), &rancher.token(), &both).unwrap();
    let target = format!("{}/v3/clusters", elsewhere.url());
    rancher.spoil(Call::ListClusters, Mishap::Redirect(target), 1);
    assert_told(
        &server.find(&id(), NAME).await.unwrap_err(),
        FailureKind::Permanent,
        "rancher.url",
    );
    assert_eq!(elsewhere.count(Call::ListClusters), 0);
}

#[tokio::test]
async fn the_address_and_the_token_are_taken_as_they_are_pasted() {
    let rancher = Rancher::start();
    let token = format!("\u{feff} {}\r\n", rancher.token());
    for end in ["/", "/v3", "/v3/", "/dashboard/c/local/explorer?a=b#c"] {
        let url = format!("{}{end}", rancher.url());
        let server = connect(&url, &token, &rancher.authority()).unwrap();
        assert_eq!(server.url(), rancher.url());
        assert_eq!(server.find(&id(), NAME).await.unwrap(), Listing::Absent);
    }
}

#[test]
fn unusable_settings_are_refused_before_any_call() {
    let rancher = Rancher::start();
    let (url, token, authority) = (rancher.url(), rancher.token(), rancher.authority());
    for (outcome, key) in [
        (connect(&url.replace("https", "http"), &token, &authority), "rancher.url"),
        (connect(&url, "\n", &authority), "rancher.token"),
        (connect(&url, "two\nlines", &authority), "rancher.token"),
        (connect(&url, &token, "not PEM"), "rancher.trustedCertificates"),
    ] {
        assert_told(&outcome.unwrap_err(), FailureKind::Permanent, key);
    }
}

#[tokio::test]
async fn a_wrong_token_is_tried_once() {
    let rancher = Rancher::start();
    let server = connect(&rancher.url(), "token-abcde:stale", &rancher.authority()).unwrap();
    assert_told(&server.find(&id(), NAME).await.unwrap_err(), FailureKind::Permanent, "expired");
    assert_eq!(rancher.count(Call::ListClusters), 1);
}

#[tokio::test]
async fn an_untrusted_server_gets_no_call() {
    let (rancher, other) = (Rancher::start(), Rancher::start());
    let server = connect(&rancher.url(), &rancher.token(), &other.authority()).unwrap();
    let failure = server.find(&id(), NAME).await.unwrap_err();
    assert_told(&failure, FailureKind::Permanent, "rancher.trustedCertificates");
    assert_eq!(rancher.count(Call::ListClusters), 0);
}

#[tokio::test]
async fn each_obstacle_names_its_remedy() {
    let (rancher, server) = start();
    for (call, mishap, remedy) in [
        (Call::ListClusters, Mishap::WebPage, "rancher.url"),
        (Call::ListClusters, Mishap::Status(404), "rancher.url"),
        (Call::CreateCluster, Mishap::Status(403), "right to create clusters"),
        (Call::DownloadManifest, Mishap::WebPage, "rancher.url"),
    ] {
        rancher.spoil(call, mishap, 1);
        let failure = server.register(&id(), NAME).await.unwrap_err();
        assert_told(&failure, FailureKind::Permanent, remedy);
    }
    rancher.set_server_url("");
    let failure = server.register(&id(), NAME).await.unwrap_err();
    assert_told(&failure, FailureKind::Permanent, "set `server-url`");
    rancher.spoil(Call::DeleteCluster, Mishap::Status(403), 1);
    assert_told(&server.remove(&id()).await.unwrap_err(), FailureKind::Permanent, "must own");
}

#[tokio::test]
async fn no_error_holds_a_secret() {
    let (rancher, server) = start();
    let manifest = server.register(&id(), NAME).await.unwrap();
    let mut printed = vec![format!("{server:?} {manifest:?}")];
    for call in [Call::ListClusters, Call::ListTokens, Call::DownloadManifest] {
        for (mishap, times) in [(Mishap::Status(422), 1), (Mishap::LostReply, ATTEMPTS)] {
            rancher.spoil(call, mishap, times);
            printed.push(format!("{:?}", server.register(&id(), NAME).await.unwrap_err()));
        }
    }
    let (printed, token) = (printed.join("\n"), rancher.token());
    assert!(printed.contains("cannot serve [secret]"), "{printed}");
    for hidden in [token.split_once(':').unwrap().1, secret(&rancher).as_str(), "/v3/import"] {
        assert!(!printed.contains(hidden), "{printed}");
    }
}
