use leveret_config::{Amount, Source};

use crate::{config_of, load, load_from};

#[test]
fn flags_beat_variables_which_beat_the_file_whichever_key_each_uses() {
    let file = "vm_memory_high_watermark.absolute = 1\nvm_memory_high_watermark.relative = 0.1";
    let variables = [("LEVERET_VM_MEMORY_HIGH_WATERMARK_RELATIVE", "0.2")];
    assert_eq!(config_of("", &[], "").limits.memory, Amount::TimesMemory(0.6));
    assert_eq!(config_of(file, &[], "").limits.memory, Amount::Bytes(1));
    assert_eq!(config_of(file, &variables, "").limits.memory, Amount::TimesMemory(0.2));
    assert_eq!(config_of(file, &variables, "--memory-limit 3").limits.memory, Amount::Bytes(3));
}

#[test]
fn rabbitmqs_variables_stand_between_ours_and_the_file() {
    let file = "default_user = file\ndefault_pass = file\ndefault_vhost = file";
    let variables = [
        ("RABBITMQ_DEFAULT_USER", "theirs"),
        ("LEVERET_DEFAULT_USER", "ours"),
        ("RABBITMQ_DEFAULT_PASS", "theirs"),
        ("RABBITMQ_DEFAULT_VHOST", ""),
    ];
    let config = config_of(file, &variables, "");
    let user = &config.default_user;
    assert_eq!((&*user.name, user.password.reveal(), &*config.default_vhost), ("ours", "theirs", "file"));
}

#[test]
fn a_name_in_a_variable_is_lower_case_unless_it_is_mixed() {
    let variables = [("LEVERET_LOOPBACK_USERS_GUEST", "false"), ("LEVERET_LOOPBACK_USERS_Ops_1", "true")];
    assert_eq!(config_of("loopback_users.guest = true", &variables, "").loopback_users, ["Ops_1"]);
}

#[test]
fn an_overridden_path_need_not_exist() {
    let config = config_of("definitions.local.path = DIR/gone", &[], "--definitions DIR/pem");
    assert!(config.definitions.unwrap().path.ends_with("pem"));
}

#[test]
fn the_flag_for_files_replaces_the_variable() {
    let (files, variables) = ([("a.conf", "heartbeat = 1")], [("LEVERET_CONFIG", "DIR/a.conf")]);
    let heartbeat =
        |flags| load_from(&files, &variables, flags).unwrap().config.amqp.settings.heartbeat_seconds;
    assert_eq!([heartbeat(""), heartbeat("--config DIR/pem")], [1, 60]);
}

#[test]
fn each_value_tells_its_source() {
    let loaded =
        load("heartbeat = 1\nheartbeat = 2", &[("LEVERET_CHANNEL_MAX", "3")], "--data-dir d").unwrap();
    let source = |line: &str| &loaded.settings.iter().find(|it| it.to_string() == line).unwrap().source;
    assert!(matches!(source("heartbeat = 2"), Source::File { line: 2, .. }));
    assert_eq!(source("channel_max = 3").to_string(), "LEVERET_CHANNEL_MAX");
    assert_eq!(source("data_dir = d").to_string(), "--data-dir");
    assert_eq!(source("default_pass = (hidden)"), &Source::Default);
}
