use super::*;

#[tokio::test]
async fn another_page_can_neither_read_nor_change_the_broker() {
    let broker = Broker::start();
    let (api, own) = (broker.api(), format!("http://{}", broker.address("http://")));
    let strangers = [
        api.with("origin", "https://other.example"),
        api.with("origin", "null"),
        api.with("origin", "http://127.0.0.1:1"),
        api.with("sec-fetch-site", "cross-site"),
        api.with("sec-fetch-site", "same-site").with("origin", &own),
        // This page has pointed its own name at loopback.
        api.with("host", "other.example").with("origin", "http://other.example"),
        api.with("host", "localhost.other.example:15672"),
    ];
    for (number, stranger) in strangers.iter().enumerate() {
        for (method, path) in
            [("GET", "overview"), ("GET", "/metrics"), ("PUT", "vhosts/new"), ("OPTIONS", "vhosts")]
        {
            let response = stranger.send(method, path, b"").await;
            assert_eq!(
                (response.status, response.header("access-control-allow-origin")),
                (403, None),
                "{number}"
            );
        }
    }
    let friends =
        [api.with("origin", &own), api.with("sec-fetch-site", "none"), api.with("host", "LocalHost:15672")];
    for friend in friends {
        assert_eq!(friend.column("vhosts", "name").await, json!(["/"]));
    }
}

#[tokio::test]
async fn configured_origins_and_hosts_are_let_in() {
    let page = "https://ops.example";
    let variables = [
        ("LEVERET_MANAGEMENT_CORS_ALLOW_ORIGINS_1", page),
        ("LEVERET_MANAGEMENT_CORS_MAX_AGE", "60"),
        ("LEVERET_MANAGEMENT_ALLOWED_HOSTS_1", "broker.example"),
    ];
    let broker = Broker::start_in(&variables, &[]);
    let api = broker.api().with("host", "broker.example:443").with("sec-fetch-site", "cross-site");
    let preflight =
        api.with("origin", page).without("authorization").with("access-control-request-method", "PUT");
    let answer = preflight
        .with("access-control-request-headers", "authorization")
        .send("OPTIONS", "vhosts/new", b"")
        .await;
    let headers = ["allow-origin", "allow-headers", "max-age"]
        .map(|name| answer.header(&format!("access-control-{name}")));
    assert_eq!((answer.status, headers), (200, [page, "authorization", "60"].map(Some)));

    let answer = api.with("origin", page).send("PUT", "vhosts/new", b"").await;
    assert_eq!((answer.status, answer.header("access-control-allow-origin")), (201, Some(page)));
    assert_eq!(api.with("origin", "https://ops.example.other.example").status("GET", "vhosts").await, 403);
}
