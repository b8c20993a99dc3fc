use std::fs;

use super::*;

#[tokio::test]
async fn only_a_valid_certificate_from_the_authority_gets_in() {
    let (ca, stranger) = (Authority::new("root"), Authority::new("root"));
    let broker = start(&ca, &ca.issue("server"), &verifying(&ca.path("ca.pem")));
    log_in(&url_as(&broker, &ca, &ca.issue("client"))).await.unwrap();

    let expired = ca.issue_with("expired", |params| params.not_after = rcgen::date_time_ymd(2020, 1, 1));
    let cases = [
        (url(&broker, &ca), "peer sent no certificates"),
        (url_as(&broker, &ca, &stranger.issue("client")), "BadSignature"),
        (url_as(&broker, &ca, &expired), "certificate expired"),
    ];
    for (url, reason) in cases {
        log_in(&url).await.unwrap_err();
        broker.await_log(reason).await;
    }
}

#[tokio::test]
async fn external_is_offered_only_for_a_verified_certificate() {
    let ca = Authority::new("root");
    let lines =
        "ssl_options.fail_if_no_peer_cert = false\nauth_mechanisms.1 = EXTERNAL\nauth_mechanisms.2 = PLAIN";
    let broker = start(&ca, &ca.issue("server"), &(verifying(&ca.path("ca.pem")) + lines));
    log_in(&url(&broker, &ca)).await.unwrap();
    log_in(&url_as(&broker, &ca, &Authority::new("other").issue("client"))).await.unwrap_err();

    for url in [url(&broker, &ca) + "&auth_mechanism=external", broker.url() + "?auth_mechanism=external"] {
        let error = log_in(&url).await.unwrap_err();
        assert!(matches!(&error, Error::LoginNotOffered { offered, .. } if offered == "PLAIN"), "{error}");
    }
    let nobody = url_as(&broker, &ca, &ca.issue("nobody")) + "&auth_mechanism=external";
    assert_eq!(log_in(&nobody).await.unwrap_err().close().unwrap().code, 403);
    broker.await_log("there is no user 'CN=nobody'").await;
}

#[tokio::test]
async fn a_certificate_logs_in_as_the_user_that_it_names() {
    for (source, user) in [("distinguished_name", "CN=shop"), ("common_name", "shop")] {
        let ca = Authority::new("root");
        let lines = format!(
            "auth_mechanisms.1 = EXTERNAL\nauth_mechanisms.2 = PLAIN\nssl_cert_login_from = {source}"
        );
        let broker = start(&ca, &ca.issue("server"), &(verifying(&ca.path("ca.pem")) + &lines));
        let (api, url) = (broker.api(), url_as(&broker, &ca, &ca.issue("shop")) + "&auth_mechanism=external");
        api.put(&format!("users/{user}"), json!({"password_hash": ""})).await;
        assert_eq!(log_in(&url).await.unwrap_err().close().unwrap().code, 530, "it has no permission yet");

        let rights = json!({"configure": "^shop", "write": "", "read": ""});
        api.put(&format!("permissions/%2F/{user}"), rights).await;
        let mut client = connect(&url).await;
        client.declare("shop.orders", &[]).await;
        assert_eq!(client.try_declare("other", &[]).await.unwrap_err().code, 403);
        assert_eq!(
            api.get("connections?columns=user,auth_mechanism,ssl,peer_cert_subject").await,
            json!([{"user": user, "auth_mechanism": "EXTERNAL", "ssl": true, "peer_cert_subject": "CN=shop"}])
        );
    }
}

#[tokio::test]
async fn a_chain_may_be_no_longer_than_the_depth() {
    let root = Authority::new("root");
    let intermediate = root.intermediate("intermediate");
    let [certificate, key] = intermediate.issue("client");
    let chain = fs::read_to_string(certificate).unwrap() + &intermediate.pem() + &root.pem();
    let client = [root.write("chain.pem", &chain), key];
    for (depth, gets_in) in [(0, false), (1, true)] {
        let lines = format!("{}ssl_options.depth = {depth}", verifying(&root.path("ca.pem")));
        let broker = start(&root, &root.issue("server"), &lines);
        assert_eq!(log_in(&url_as(&broker, &root, &client)).await.is_ok(), gets_in, "{depth}");
    }
}

#[tokio::test]
async fn our_client_verifies_the_server() {
    let ca = Authority::new("root");
    let broker = start(&ca, &ca.issue("server"), "");
    let error = log_in(&url(&broker, &Authority::new("other"))).await.unwrap_err();
    assert!(error.to_string().contains("UnknownIssuer"), "{error}");
    let error = log_in(&url(&broker, &ca).replace("127.0.0.1", "localhost")).await.unwrap_err();
    assert!(error.to_string().contains("not valid for name"), "{error}");
}
