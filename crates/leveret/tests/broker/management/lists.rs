use super::*;

/// With five queues, of which `c` and `d` have messages.
async fn start() -> (Broker, Api) {
    let broker = Broker::start();
    let (api, mut client) = (broker.api(), broker.connect().await);
    api.put("vhosts/other", json!({})).await;
    api.put("queues/other/a.x", json!({})).await;
    for (queue, count) in [("d", 9), ("B.x", 0), ("c", 10), ("bax", 0)] {
        client.declare(queue, &[]).await;
        client.publish_all(queue, vec![transient("."); count]).await;
    }
    (broker, api)
}

#[tokio::test]
async fn lists_are_filtered_and_sorted() {
    let (_broker, api) = start().await;
    let cases: [(&str, &[&str]); 9] = [
        ("", &["B.x", "bax", "c", "d", "a.x"]),
        ("/other", &["a.x"]),
        ("?sort=name", &["B.x", "a.x", "bax", "c", "d"]),
        ("?sort=messages", &["B.x", "bax", "a.x", "d", "c"]),
        ("?sort=message_bytes&sort_reverse=true", &["c", "d", "a.x", "bax", "B.x"]),
        ("?sort=message_stats.publish", &["B.x", "bax", "a.x", "d", "c"]),
        ("?name=b.X", &["B.x"]),
        ("?name=b.X&use_regex=true", &["B.x", "bax"]),
        ("?name=none", &[]),
    ];
    for (rest, names) in cases {
        assert_eq!(api.column(&format!("queues{rest}"), "name").await, json!(names), "{rest}");
    }
}

#[tokio::test]
async fn pages_make_up_the_list() {
    let (_broker, api) = start().await;
    for order in ["", "sort=name&sort_reverse=true", "sort=messages"] {
        let mut items = Vec::new();
        for page in 1..=3 {
            let mut page = api.get(&format!("queues?{order}&columns=name&page={page}&page_size=2")).await;
            items.append(page["items"].as_array_mut().unwrap());
        }
        assert_eq!(json!(items), api.get(&format!("queues?{order}&columns=name")).await);
    }
    assert_eq!(
        api.get("queues?name=x&page=2&page_size=2&columns=name").await,
        json!({
            "items": [{"name": "a.x"}], "item_count": 1, "filtered_count": 3, "total_count": 5,
            "page": 2, "page_count": 2, "page_size": 2,
        })
    );
    let mistakes = [
        ("page=0", "pages count from 1"),
        ("page=1&page_size=501", "1 to 500 items"),
        ("page=2", "page_out_of_range"),
        ("page=-1", "invalid value '-1'"),
        ("name=(&use_regex=true", "invalid regular expression"),
    ];
    for (query, reason) in mistakes {
        api.refuses("GET", &format!("queues?{query}"), Json::Null, (400, reason)).await;
    }
}

#[tokio::test]
async fn columns_pick_fields_at_any_depth() {
    let (_broker, api) = start().await;
    let columns = "columns=name,message_stats.publish,message_stats.ack,unknown";
    let expected = json!({"name": "c", "message_stats": {"publish": 10, "ack": 0}});
    assert_eq!(api.get(&format!("queues/%2F/c?{columns}")).await, expected);
    assert_eq!(api.get(&format!("queues?name=c&{columns}")).await, json!([expected]));
}
