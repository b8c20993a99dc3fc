//! Malformed paths, queries and bodies for every route. Each round starts from a request that would work.

use fastrand::Rng;

use super::routes::{Route, furniture, routes};
use super::*;

const ROUNDS: u64 = 24;
const PARAMETERS: &str = "page page_size name use_regex sort sort_reverse columns lengths_age lengths_incr \
    msg_rates_age msg_rates_incr data_rates_age data_rates_incr if-empty if-unused download";
const KEYS: &str = "x-max-length x-message-ttl x-expires x-queue-type x-max-priority x-max-age x-delay CC \
    x-dead-letter-exchange x-delayed-type x-match alternate-exchange max-length message-ttl max-age headers \
    expiration reply_to priority max-queues";
const WORDS: &str = "it v 0 1 -1 500 4294967295 18446744073709551615 1e999 true NaN ( (a*)*\\1b . .. a.b,,c. \
    messages_details.rate amq.default amq.rabbitmq.reply-to amq.rabbitmq.trace quorum stream 99999999999Y é \
    x-consistent-hash x-delayed-message $argon2id$ {username} \0 \"\n\\";

fn pick<'a>(random: &mut Rng, words: &'a str) -> &'a str {
    random.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

fn odd_text(random: &mut Rng) -> String {
    match random.u8(..12) {
        0 => String::new(),
        1 => "é".repeat(random.usize(126..130)),
        _ => pick(random, WORDS).to_owned(),
    }
}

fn odd_part(random: &mut Rng) -> String {
    if random.u8(..6) == 0 {
        pick(random, "% %F %FF %C3 / // ..").to_owned()
    } else {
        escape(&odd_text(random))
    }
}

fn odd_value(random: &mut Rng) -> Json {
    match random.u8(..10) {
        0 => {
            random.choice([json!(null), json!(true), json!([]), json!({}), json!(0.5), json!(1e300)]).unwrap()
        }
        1 | 2 => random.choice([0, 1, -1, 256, 1 << 32, i64::MAX, i64::MIN]).unwrap().into(),
        3 => u64::MAX.into(),
        // Around the depth that a table may have.
        4 => (0..random.u8(59..66)).fold(json!(1), |inner, _| json!({"a": inner})),
        5 => json!([odd_value(random)]),
        6 => json!({odd_text(random): odd_value(random)}),
        _ => odd_text(random).into(),
    }
}

fn spoil(random: &mut Rng, value: &mut Json) {
    match value {
        Json::Array(items) if !items.is_empty() && random.u8(..8) > 0 => {
            let item = random.choice(items).unwrap();
            spoil(random, item);
        }
        Json::Object(members) if members.is_empty() || random.u8(..8) == 0 => {
            members.insert(pick(random, KEYS).to_owned(), odd_value(random));
        }
        Json::Object(members) if random.u8(..16) > 0 => {
            let member = random.choice(members.values_mut()).unwrap();
            spoil(random, member);
        }
        _ => *value = odd_value(random),
    }
}

fn usual_body(Route { method, template, .. }: &Route) -> Json {
    let kind = template.split('/').nth(2).unwrap();
    match (kind, template.rsplit('/').next().unwrap()) {
        (_, "publish") => json!({"routing_key": "it", "payload": "", "properties": {"headers": {}}}),
        (_, "get") => {
            json!({"count": 1, "ackmode": "reject_requeue_true", "encoding": "auto", "truncate": 1})
        }
        (_, "bulk-delete") => json!({"users": ["ann"]}),
        ("definitions", _) => furniture(),
        ("queues", _) if method == "PATCH" => json!({"arguments": {}}),
        ("queues" | "exchanges", _) => json!({"durable": true, "auto_delete": false, "arguments": {}}),
        ("bindings", _) => json!({"routing_key": "it", "arguments": {}}),
        ("vhosts", _) => {
            json!({"description": "", "tags": "", "default_queue_type": "classic", "tracing": true})
        }
        ("operator-policies", _) => furniture()["policies"][0].take(),
        ("cluster-name", _) => json!({"name": "it"}),
        _ => furniture()[kind.replace('-', "_")].get(0).cloned().unwrap_or(json!({"value": 1})),
    }
}

fn odd_body(random: &mut Rng, route: &Route) -> Vec<u8> {
    let mut body = usual_body(route);
    (0..random.u8(..3)).for_each(|_| spoil(random, &mut body));
    let mut bytes = body.to_string().into_bytes();
    let at = random.usize(..bytes.len());
    match random.u8(..16) {
        0 => bytes.truncate(at),
        1 => bytes[at] = random.u8(..),
        2 => drop(bytes.splice(at..at, [b'['; 1000])),
        _ => {}
    }
    bytes
}

async fn send_odd_request(api: &Api, random: &mut Rng, route: &Route) -> u16 {
    let mut path = route.path(|_| (random.u8(..5) == 0).then(|| odd_part(random))) + "?";
    for _ in 0..random.u8(..if route.method == "GET" { 6 } else { 2 }) {
        path += &format!("{}={}&", pick(random, PARAMETERS), odd_part(random));
    }
    let body = if ["GET", "DELETE"].contains(&&*route.method) { Vec::new() } else { odd_body(random, route) };
    let response = api.send(&route.method, &path, &body).await;
    let (status, is_json) = (response.status, response.header("content-type") == Some("application/json"));
    let answer = if is_json { response.text().await } else { String::new() };
    // A health check that fails has answered well.
    let is_fine = status < 500 || answer.contains(r#""status":"failed""#);
    let request = format!("{} {path} {}", route.method, String::from_utf8_lossy(&body));
    assert!(is_fine && (is_json || status < 400), "{status} {answer} for {request}");
    status
}

#[tokio::test]
async fn no_request_causes_a_failure_or_a_state_that_cannot_be_recovered() {
    let mut broker = Broker::start();
    let (api, mut statuses) = (broker.api(), Vec::new());
    let mut routes = routes(&api).await;
    // Deletions come last, and the innermost first, so that the others have something to work on.
    routes.sort_by_key(|route| (route.method == "DELETE", std::cmp::Reverse(route.template.len())));
    for seed in 0..ROUNDS {
        let random = &mut Rng::with_seed(seed);
        api.put("vhosts/v", json!({"protected_from_deletion": false})).await;
        api.delete("vhosts/v").await;
        api.post("definitions", furniture()).await;
        for route in routes.iter().filter(|route| route.method != "DELETE" || seed % 2 == 0) {
            for _ in 0..if ["GET", "DELETE"].contains(&&*route.method) { 1 } else { 4 } {
                statuses.push(send_odd_request(&api, random, route).await);
            }
        }
    }
    for status in [200, 201, 204, 400, 404] {
        assert!(statuses.iter().filter(|&&other| other == status).count() > 50, "few answers were {status}");
    }

    let rules = async |broker: &Broker| {
        let mut definitions = broker.api().get("definitions").await;
        // These may be transient, or may expire.
        ["queues", "exchanges", "bindings"].iter().for_each(|section| drop(definitions[section].take()));
        definitions
    };
    let before = rules(&broker).await;
    broker.kill_and_restart();
    assert_eq!(rules(&broker).await, before);
}
