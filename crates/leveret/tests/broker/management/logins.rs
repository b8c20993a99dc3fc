use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

fn any_file_has(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| any_file_has(&entry.path(), text)),
        Err(_) => fs::read(path).unwrap().windows(text.len()).any(|window| window == text.as_bytes()),
    }
}

async fn whoami(broker: &Broker, user: &str, password: &str) -> u16 {
    broker.api().as_user(user, password).status("GET", "whoami").await
}

#[tokio::test]
async fn a_new_password_is_kept_only_as_a_slow_hash() {
    let (password, mistake) = ("correct-horse", "wrong-battery");
    let mut broker = Broker::start();
    let api = broker.api();
    api.put("users/ann", json!({"password": password, "tags": "management"})).await;
    // Provisioning tools write back what they have read.
    let shown = api.get("users/ann").await;
    api.put("users/ann", shown.clone()).await;
    let exported = api.get("definitions").await["users"][0].clone();
    let hash = exported["password_hash"].as_str().unwrap();
    assert!(hash.starts_with("$argon2id$"), "{exported}");
    assert_eq!(whoami(&broker, "ann", mistake).await, 401);
    assert_eq!(whoami(&broker, password, "ann").await, 401);
    assert_eq!(log_in(&broker, ("ann", mistake), "%2F").await.err().unwrap().code, 403);

    broker.kill();
    let home = broker.data_dir().parent().unwrap().to_owned();
    assert!(any_file_has(&home, hash) && any_file_has(&home, "wrong password for user 'ann'"));
    let header = BASE64_STANDARD.encode(format!("ann:{password}"));
    for secret in [password, mistake, &header, shown["password_hash"].as_str().unwrap()] {
        assert!(!any_file_has(&home, secret), "{secret} is in the data or the log");
    }

    broker.restart();
    assert_eq!(whoami(&broker, "ann", mistake).await, 401);
    assert_eq!(whoami(&broker, "ann", password).await, 200);
    broker.api().put("users/twin", exported).await;
    assert_eq!(whoami(&broker, "twin", password).await, 200);
}

#[tokio::test]
async fn rabbitmqs_hashes_work_and_are_exported_unchanged() {
    let sha512 =
        "c2FsdJkBhH/4x2vV+0c7e9Lk9N3REDMqUqiI/WnesnZhOIXd84LlzxIQ7Q3s24AQrjmUMxqeBjnDyn6eixEN1Ql4znY=";
    let broker = Broker::start();
    let api = broker.api();
    for (name, hash) in
        [("sha256", PASSWORD_HASH), ("sha512", sha512), ("md5", "c2FsdNQqD3Qv/Bvk4cwIRcJCnJc=")]
    {
        let algorithm = format!("rabbit_password_hashing_{name}");
        let user = json!({
            "name": "ann", "password_hash": hash, "hashing_algorithm": algorithm, "tags": ["management"], "limits": {},
        });
        api.post("definitions", json!({"users": [user]})).await;
        assert_eq!(
            [whoami(&broker, "ann", PASSWORD).await, whoami(&broker, "ann", "other").await],
            [200, 401]
        );
        assert_eq!(api.get("definitions").await["users"][0], user);
    }
    let costly = "$argon2id$v=19$m=4194304,t=2,p=1$c2FsdHNhbHQ$c2FsdHNhbHRzYWx0c2FsdA";
    for (hash, reason) in [(sha512, "not the Base64 of"), ("c2E=", "not the Base64 of"), (costly, "256 MiB")]
    {
        api.refuses("PUT", "users/bob", json!({"password_hash": hash}), (400, reason)).await;
    }
}

#[tokio::test]
async fn an_old_password_stops_working_at_once() {
    let (broker, api) = start_with_ann(EVERYTHING).await;
    let mut open = connect_as(&broker, "ann", "%2F").await;
    assert_eq!([whoami(&broker, "ann", PASSWORD).await, whoami(&broker, "ann", "next").await], [200, 401]);
    api.put("users/ann", json!({"password": "next"})).await;
    assert_eq!([whoami(&broker, "ann", PASSWORD).await, whoami(&broker, "ann", "next").await], [401, 200]);
    open.declare("still-connected", &[]).await;

    for field in ["password", "password_hash"] {
        add_user(&api, "ann", "management").await;
        api.put("users/ann", json!({field: ""})).await;
        assert_eq!([whoami(&broker, "ann", "").await, whoami(&broker, "ann", PASSWORD).await], [401, 401]);
    }
}

#[tokio::test]
async fn a_stale_password_that_is_repeated_locks_no_one_out() {
    let (broker, _) = start_with_ann(EVERYTHING).await;
    for _ in 0..120 {
        assert_eq!(whoami(&broker, "ann", "stale").await, 401);
        assert_eq!(log_in(&broker, ("ann", "stale"), "%2F").await.err().unwrap().code, 403);
    }
    assert_eq!(whoami(&broker, "ann", PASSWORD).await, 200);
}

#[tokio::test]
async fn guessing_is_throttled_and_a_proven_password_still_works() {
    let (broker, api) = start_with_ann(EVERYTHING).await;
    add_user(&api, "bob", "management").await;
    assert_eq!(whoami(&broker, "ann", PASSWORD).await, 200);
    let mut guesses = 0;
    while whoami(&broker, "ann", &guesses.to_string()).await != 429 {
        guesses += 1;
        assert!(guesses < 1000, "guesses are not limited");
    }
    assert!(guesses >= 10, "{guesses}");
    assert_eq!([whoami(&broker, "ann", PASSWORD).await, whoami(&broker, "bob", PASSWORD).await], [200, 200]);
    log_in(&broker, ("ann", PASSWORD), "%2F").await.unwrap();
}

#[tokio::test]
async fn an_imported_hash_of_a_blank_password_lets_no_one_in() {
    let (broker, api) = start_with_ann(EVERYTHING).await;
    api.put("users/ann", json!({"password_hash": "c2FsdGNHmtaaCQslgnfsj7pvmUGaL/skiYFRBlfJRMzRFI6X"})).await;
    assert_eq!(whoami(&broker, "ann", "").await, 401);
}
