use crate::{config, config_of, load, load_from};

#[test]
fn a_bad_value_is_named_with_its_line_key_and_cause() {
    let cases = [
        ("heartbeat = -1", "heartbeat: expected a whole number from 0 to 65535"),
        ("frame_max = 100", "frame_max: expected 4096 to 134217728 bytes"),
        ("max_message_size = 129MiB", "max_message_size: expected 1 to 134217728 bytes"),
        (
            "vm_memory_high_watermark.relative = 60",
            "vm_memory_high_watermark.relative: expected a number from 0 to 1",
        ),
        (
            "vm_memory_high_watermark.absolute = 0.6",
            "vm_memory_high_watermark.absolute: expected a whole number",
        ),
        ("listeners.tcp.a = 70000", "listeners.tcp.a: expected PORT or HOST:PORT"),
        ("listeners.tcp = 5672", "listeners.tcp: expected none"),
        ("listeners.ssl.a = 5671", "listeners.ssl.a: a TLS listener needs ssl_options.certfile"),
        ("management.ssl.port = 443", "management.ssl.port: a TLS listener needs management.ssl.certfile"),
        ("ssl_options.verify = verify_peer", "ssl_options.verify: verify_peer needs ssl_options.cacertfile"),
        (
            "ssl_options.fail_if_no_peer_cert = true",
            "ssl_options.fail_if_no_peer_cert: it needs ssl_options.verify",
        ),
        ("ssl_options.ciphers.1 = RC4-SHA", "ssl_options.ciphers.1: nothing in this list is supported"),
        ("auth_mechanisms.1 = ANONYMOUS", "auth_mechanisms.1: nothing in this list is supported"),
        ("load_definitions = DIR/gone", "load_definitions: cannot read it: No such file"),
        ("definitions.import_backend = https", "definitions.import_backend: expected local_filesystem"),
        ("default_pass = encrypted:abc", "default_pass: an encrypted value is not supported"),
        ("cluster_name = $(UNSET)", "cluster_name: `$(UNSET)` is neither a key nor a variable"),
        ("cluster_name = $(cluster_name)", "cluster_name: its `$(…)` leads in a circle"),
        ("heartbeat: 5", "expected `key = value`"),
    ];
    for (line, expected) in cases {
        let error = load(&format!("# first\n{line}"), &[], "").unwrap_err();
        assert!(error.starts_with(&format!("a.conf:2: {expected}")) && !error.contains('\n'), "{error}");
    }
}

#[test]
fn every_mistake_is_reported_at_once() {
    let error = load("heartbeat = x", &[("LEVERET_CHANNEL_MAX", "x")], "--memory-limit x").unwrap_err();
    let sources: Vec<_> = error.lines().map(|line| line.split(": ").next().unwrap()).collect();
    assert_eq!(sources, ["a.conf:1", "LEVERET_CHANNEL_MAX", "--memory-limit"]);
}

#[test]
fn a_file_that_cannot_be_read_stops_the_start() {
    assert!(load("include gone.conf", &[], "").unwrap_err().starts_with("gone.conf: cannot read it"));
    assert_eq!(load("include a.conf", &[], "").unwrap_err(), "a.conf: it includes itself");
    assert!(
        load_from(&[], &[("LEVERET_CONFIG", "DIR/gone")], "").unwrap_err().starts_with("gone: cannot read")
    );
}

#[test]
fn what_would_weaken_security_is_not_ignored() {
    let cases = [
        ("auth_backends.1", "ldap"),
        ("auth_backends.1.authz", "http"),
        ("auth_ldap.servers.1", "host"),
        ("auth_oauth2.issuer", "host"),
        ("proxy_protocol", "true"),
        ("management.disable_basic_auth", "true"),
        ("credential_validator.min_length", "30"),
        ("ssl_options.crl_check", "true"),
        ("ssl_options.password", "x"),
        ("ssl_options.verfy", "verify_peer"),
        ("management.ssl.password", "x"),
        ("management.listener.ssl_opts.verify", "verify_peer"),
    ];
    for (key, value) in cases {
        let error = load(&format!("{key} = {value}"), &[], "").unwrap_err();
        assert!(error.starts_with(&format!("a.conf:1: {key}: ")) && error.ends_with("security"), "{error}");
        let variable = format!("LEVERET_{}", key.to_uppercase().replace('.', "_"));
        assert!(load("", &[(&variable, value)], "").unwrap_err().starts_with(&variable));
    }
    let harmless = "auth_backends.1 = internal\nproxy_protocol = false\nssl_options.crl_check = false";
    assert_eq!(config(harmless), config(""));
    assert_eq!(config_of("proxy_protocol = true", &[("LEVERET_PROXY_PROTOCOL", "false")], ""), config(""));
}

#[test]
fn other_keys_are_reported_and_ignored() {
    let variables = [("LEVERET_HARTBEAT", "1"), ("LEVERET_URL", "x"), ("LEVERET_PORT_5672_TCP", "x")];
    let loaded = load("\nmqtt.vhost = /\nssl_options.honor_ecc_order = true", &variables, "").unwrap();
    let warnings: Vec<_> = loaded.warnings.iter().map(ToString::to_string).collect();
    let expected = ["a.conf:2: mqtt.vhost", "a.conf:3: ssl_options.honor_ecc_order", "LEVERET_HARTBEAT"];
    assert_eq!(warnings.len(), expected.len());
    for (warning, expected) in warnings.iter().zip(expected) {
        assert!(
            warning.ends_with(&format!("{expected}: ignored, as it means nothing to Leveret")),
            "{warning}"
        );
    }
    assert_eq!(loaded.config, config(""));
}

#[test]
fn a_secret_is_never_shown() {
    let files = [
        "default_pass = s3cret",
        "defualt_pass = s3cret",
        "default_pass s3cret",
        "default_pass = 'a' s3cret",
        "default_pass = a$(s3cret)",
        "ssl_options.password = s3cret",
    ];
    for file in files {
        assert!(!format!("{:?}", load(file, &[], "")).contains("s3cret"), "{file}");
    }
}
