use super::*;

#[tokio::test]
async fn the_matching_policy_with_the_highest_priority_applies() {
    let broker = Broker::start();
    let (api, mut client) = (broker.api(), broker.connect().await);
    client.declare("a.classic", &[]).await;
    client.declare("a.quorum", &[("x-queue-type", text("quorum"))]).await;
    let policies = [
        ("all", "", "all", -1),
        ("named", r"^a\.", "queues", 1),
        ("quorum", "", "quorum_queues", 2),
        ("exchanges", "", "exchanges", 3),
    ];
    for (name, pattern, kinds, priority) in policies {
        let policy = json!({"pattern": pattern, "apply-to": kinds, "priority": priority, "definition": {"max-length": 1}});
        api.put(&format!("policies/%2F/{name}"), policy).await;
    }
    client.declare("later", &[]).await;
    assert_eq!(api.column("queues", "policy").await, json!(["named", "quorum", "all"]));
    assert_eq!(api.get("exchanges/%2F/amq.topic").await["policy"], "exchanges");
    api.delete("policies/%2F/quorum").await;
    api.delete("policies/%2F/all").await;
    assert_eq!(api.column("queues", "policy").await, json!(["named", "named", null]));
}

#[tokio::test]
async fn the_lowest_limit_counts_and_each_setting_names_its_source() {
    let mut broker = Broker::start();
    let arguments = json!({
        "x-queue-type": "quorum", "x-max-length": 5, "x-message-ttl": HOUR_MILLIS, "x-dead-letter-exchange": "own",
    });
    broker.api().put("queues/%2F/q", json!({"durable": true, "arguments": arguments})).await;
    let keys = json!({
        "max-length": 3, "max-length-bytes": 100, "message-ttl": 2 * HOUR_MILLIS, "dead-letter-exchange": "other",
        "overflow": "reject-publish",
    });
    set_policy(&broker.api(), "q", keys).await;
    let keys = json!({"max-length": 2, "max-length-bytes": 200, "overflow": "drop-head"});
    broker.api().put("operator-policies/%2F/cap", json!({"pattern": "", "definition": keys})).await;

    let expected = json!({
        "max-length": {"value": 2, "source": "operator_policy", "name": "cap"},
        "overflow": {"value": "drop-head", "source": "operator_policy", "name": "cap"},
        "max-length-bytes": {"value": 100, "source": "policy", "name": "rule"},
        "message-ttl": {"value": HOUR_MILLIS, "source": "argument"},
        "dead-letter-exchange": {"value": "own", "source": "argument"},
        "delivery-limit": {"value": 20, "source": "default"},
    });
    for round in 0..3 {
        match round {
            0 => {}
            1 => broker.kill_and_restart(),
            _ => restart(&mut broker).await,
        }
        assert_eq!(broker.api().get("queues/%2F/q").await["effective_settings"], expected);
        let mut client = broker.connect().await;
        client.publish_all("q", ["1", "2", "3"].map(persistent)).await;
        assert_eq!(client.drain("q").await, ["2", "3"]);
        client.close().await;
    }
}

#[tokio::test]
async fn a_wrong_policy_is_refused_and_the_old_one_stays() {
    let broker = Broker::start();
    let api = broker.api();
    set_policy(&api, "", json!({"max-length": 1})).await;
    let cases = [
        ("(", json!({"max-length": 1}), "invalid regular expression"),
        ("", json!({}), "no definition"),
        ("", json!({"max-lenght": 1}), "'max-lenght' is not a recognised setting"),
        ("", json!({"max-length": -1}), "value_negative"),
        ("", json!({"max-length": "1"}), "expected integer"),
        ("", json!({"max-length": 1.5}), "expected integer"),
        ("", json!({"max-length": u64::MAX}), "does not fit"),
        ("", json!({"message-ttl": i64::MAX}), "value_too_large"),
        ("", json!({"expires": 0}), "value_zero"),
        ("", json!({"max-age": "soon"}), "invalid_max_age"),
        ("", json!({"overflow": "explode"}), "unsupported value 'explode'"),
        ("", json!({"alternate-exchange": 1}), "unacceptable_type"),
        ("", json!({"delayed-retry-min": 1}), "it needs"),
    ];
    for (pattern, keys, reason) in cases {
        api.refuses(
            "PUT",
            "policies/%2F/rule",
            json!({"pattern": pattern, "definition": keys}),
            (400, reason),
        )
        .await;
    }
    assert_eq!(api.column("policies", "definition").await, json!([{"max-length": 1}]));
}

#[tokio::test]
async fn a_policymaker_sets_policies_only_in_their_own_vhosts() {
    let (_broker, api) = start_with_ann([""; 3]).await;
    api.put("vhosts/other", json!({})).await;
    let (ann, policy) =
        (api.as_user("ann", PASSWORD), json!({"pattern": "", "definition": {"max-length": 1}}));
    ann.refuses("PUT", "policies/%2F/p", policy.clone(), (401, "Not policymaker user")).await;
    add_user(&api, "ann", "policymaker").await;
    ann.put("policies/%2F/p", policy.clone()).await;
    ann.refuses("PUT", "policies/other/p", policy.clone(), (401, "access to vhost 'other'")).await;
    ann.refuses("PUT", "operator-policies/%2F/p", policy, (401, "Not administrator user")).await;
}
