use std::fs;
use std::os::unix::fs::symlink;

use super::*;

#[tokio::test]
async fn a_half_replaced_pair_leaves_the_old_one_until_it_is_whole() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let (in_use, next) = (old.issue("server"), new.issue("server"));
    let broker = start(&old, &in_use, "");
    let mut resident = connect(&url(&broker, &old)).await;

    fs::rename(&next[0], &in_use[0]).unwrap();
    broker.await_log("does not belong to the first certificate").await;
    log_in(&url(&broker, &old)).await.unwrap();

    fs::rename(&next[1], &in_use[1]).unwrap();
    eventually(async || log_in(&url(&broker, &new)).await.is_ok()).await;
    log_in(&url(&broker, &old)).await.unwrap_err();
    resident.declare("still served", &[]).await;
}

/// This is how Kubernetes updates a mounted secret.
#[tokio::test]
async fn a_swapped_link_replaces_the_certificate_and_the_authority() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let [old_client, new_client] = [&old, &new].map(|ca| ca.issue("client"));
    old.issue("server");
    new.issue("server");
    symlink(old.path(""), old.path("data")).unwrap();
    let in_use = [old.path("data/server.pem"), old.path("data/server.key")];
    let broker = start(&old, &in_use, &verifying(&old.path("data/ca.pem")));
    log_in(&url_as(&broker, &old, &old_client)).await.unwrap();

    symlink(new.path(""), old.path("next")).unwrap();
    fs::rename(old.path("next"), old.path("data")).unwrap();
    eventually(async || log_in(&url_as(&broker, &new, &new_client)).await.is_ok()).await;
    log_in(&url_as(&broker, &new, &old_client)).await.unwrap_err();
}

#[tokio::test]
async fn sighup_reloads_even_unchanged_files() {
    let ca = Authority::new("root");
    let broker = start(&ca, &ca.issue("server"), "");
    broker.send_sighup();
    broker.await_log("reloaded the TLS files").await;
    log_in(&url(&broker, &ca)).await.unwrap();
}
