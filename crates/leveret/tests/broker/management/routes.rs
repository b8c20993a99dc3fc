//! What holds for every route of the OpenAPI document.

use super::*;

pub(super) struct Route {
    pub(super) method: String,
    pub(super) template: String,
    is_open: bool,
}

pub(super) async fn routes(api: &Api) -> Vec<Route> {
    let (document, mut routes) = (api.without("authorization").get("openapi.json").await, Vec::new());
    for (template, item) in document["paths"].as_object().unwrap() {
        routes.extend(item.as_object().unwrap().iter().map(|(method, operation)| Route {
            method: method.to_uppercase(),
            template: template.clone(),
            is_open: operation.get("security").is_some(),
        }));
    }
    assert!(routes.len() > 100, "{}", routes.len());
    routes
}

/// Something for each part of a path to name. It is all in the vhost `v`, and belongs to the user `ann`.
pub(super) fn furniture() -> Json {
    let policy = json!({"vhost": "v", "name": "it", "pattern": "^it$", "definition": {"max-length": 9}});
    let rights = |user| json!({"user": user, "vhost": "v", "configure": ".*", "write": ".*", "read": ".*"});
    json!({
        "users": [{"name": "ann", "password_hash": PASSWORD_HASH, "tags": ""}],
        "vhosts": [{"name": "v"}],
        "permissions": [rights("ann"), rights("guest")],
        "topic_permissions": [{"user": "ann", "vhost": "v", "exchange": "it", "write": "", "read": ""}],
        "global_parameters": [{"name": "it", "value": 1}],
        "parameters": [
            {"vhost": "v", "component": "operator_policy", "name": "it", "value": policy},
            {"vhost": "v", "component": "vhost-limits", "name": "limits", "value": {}},
        ],
        "policies": [policy],
        "queues": [{"vhost": "v", "name": "it"}],
        "exchanges": [{"vhost": "v", "name": "it", "type": "topic"}],
        "bindings": [{"vhost": "v", "source": "it", "destination": "it", "destination_type": "queue", "routing_key": "it"}],
    })
}

impl Route {
    /// A path to the furniture, in which `change` may replace each name.
    pub(super) fn path(&self, mut change: impl FnMut(&str) -> Option<String>) -> String {
        let fill = |part: &str| {
            let Some(name) = part.strip_prefix('{') else { return part.to_owned() };
            let name = name.trim_end_matches('}');
            let usual = match name {
                "vhost" => "v",
                "user" => "ann",
                "component" => "operator_policy",
                "type" => "q",
                "end" => "source",
                "protocols" => "amqp",
                "within" => "1",
                "unit" => "days",
                "name" if self.template.contains("-limits") => "max-connections",
                _ => "it",
            };
            change(name).unwrap_or_else(|| usual.to_owned())
        };
        self.template.split('/').map(fill).collect::<Vec<_>>().join("/")
    }
}

#[tokio::test]
async fn every_documented_get_answers() {
    let broker = Broker::start();
    let api = broker.api();
    api.post("definitions", furniture()).await;
    let _client = connect_as(&broker, "ann", "v").await;
    let first = async |list| escape(api.column(list, "name").await[0].as_str().unwrap());
    let (node, connection, channel) =
        (first("nodes").await, first("connections").await, first("channels").await);
    for route in routes(&api).await.iter().filter(|route| route.method == "GET") {
        let path = route.path(|name| match (name, route.template.split('/').nth(2).unwrap()) {
            ("name", "nodes" | "auth") => Some(node.clone()),
            ("name", "channels") => Some(channel.clone()),
            ("connection", _) => Some(connection.clone()),
            ("port", _) => broker.amqp_address().rsplit(':').next().map(str::to_owned),
            _ => None,
        });
        let response = api.send("GET", &path, b"").await;
        assert_eq!((response.status, response.header("cache-control")), (200, Some("no-store")), "{path}");
        if response.header("content-type") == Some("application/json") {
            assert!(!response.json().await.is_null(), "{path}");
        }
    }
}

#[tokio::test]
async fn every_route_but_the_alarms_needs_a_user_with_a_tag() {
    let broker = Broker::start();
    let api = broker.api();
    api.post("definitions", furniture()).await;
    let before = api.get("definitions").await;
    let strangers =
        [api.without("authorization"), api.as_user("guest", "wrong"), api.as_user("ann", PASSWORD)];
    let (open, closed): (Vec<_>, Vec<_>) = routes(&api).await.into_iter().partition(|route| route.is_open);
    let open: Vec<_> = open.iter().map(|route| &route.template).collect();
    assert_eq!(open, ["/api/health/checks/alarms", "/api/health/checks/local-alarms"]);
    for stranger in strangers {
        for route in &closed {
            let status = stranger.status(&route.method, &route.path(|_| None)).await;
            assert_eq!(status, 401, "{} {}", route.method, route.template);
        }
        assert_eq!(stranger.get(open[0]).await, json!({"status": "ok"}));
    }
    assert_eq!(api.get("definitions").await, before);
}

#[tokio::test]
async fn only_an_administrator_reaches_users_permissions_and_whole_copies() {
    let broker = Broker::start();
    let api = broker.api();
    api.post("definitions", furniture()).await;
    add_user(&api, "ann", "management,policymaker,monitoring").await;
    for route in routes(&api).await {
        let has = |words: &[&str]| words.iter().any(|word| route.template.contains(word));
        let changes = route.method != "GET"
            && has(&["/api/vhosts", "limits", "/api/parameters", "operator-policies", "cluster-name"]);
        if changes || has(&["/api/users", "permissions", "definitions", "backup"]) {
            let (ann, path) = (api.as_user("ann", PASSWORD), route.path(|_| None));
            ann.refuses(&route.method, &path, Json::Null, (401, "Not administrator user")).await;
        }
    }
}
