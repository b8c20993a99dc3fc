use std::time::Duration;

use leveret_amqp::Mechanism;
use leveret_broker::QueueType;
use leveret_config::{Amount, LogFormat, LogOutput};
use tracing::level_filters::LevelFilter;

use crate::{config, config_of, load_from};

const SHOP: &str = "\
cluster_name = shop
# Clients
heartbeat = 30
frame_max = 64KB
auth_mechanisms.10 = PLAIN
auth_mechanisms.9 = EXTERNAL
consumer_timeout = 60000
default_queue_type = quorum
default_pass = 'a#b'
default_user_tags.monitoring = true
default_user_tags.administrator = false
default_permissions.configure = ^$
loopback_users.ops\\.team = true
management.path_prefix = mq/admin/
management.allowed_hosts.1 = Broker.Test
log.console = false
log.dir = /var/log
log.file = mq.log
log.file.level = warning
log.file.formatter = json
";

#[test]
fn keys_mean_what_they_do_in_rabbitmq() {
    let config = config(SHOP);
    let (amqp, user) = (&config.amqp.settings, &config.default_user);
    assert_eq!((amqp.heartbeat_seconds, amqp.frame_max), (30, 65_536));
    assert_eq!(amqp.mechanisms, [Mechanism::External, Mechanism::Plain]);
    assert_eq!(config.limits.consumer_timeout, Some(Duration::from_secs(60)));
    assert_eq!(
        (config.cluster_name.as_deref(), config.default_queue_type),
        (Some("shop"), QueueType::Quorum)
    );
    assert_eq!((user.password.reveal(), &*user.configure, &*user.read), ("a#b", "^$", ".*"));
    assert_eq!(user.tags, ["monitoring"]);
    assert_eq!(config.management.path_prefix, "/mq/admin");
    assert_eq!(config.management.allowed_hosts, ["broker.test"]);
    let output = LogOutput { level: LevelFilter::WARN, format: LogFormat::Json };
    assert_eq!((config.log.console, config.log.file), (None, Some(("/var/log/mq.log".into(), output))));
}

#[test]
fn a_byte_order_mark_and_line_ends_make_no_difference() {
    for text in [format!("\u{feff}{SHOP}"), SHOP.replace('\n', "\r\n"), SHOP.replace('\n', "\r")] {
        assert_eq!(config(&text), config(SHOP));
    }
}

#[test]
fn sizes_are_decimal_unless_they_say_otherwise() {
    let cases =
        [("2GB", 2_000_000_000), ("2g", 2_000_000_000), ("2GiB", 2 << 30), ("2Gi", 2 << 30), ("7", 7)];
    for (text, bytes) in cases {
        let limits = config(&format!("disk_free_limit.absolute = {text}")).limits;
        assert_eq!(limits.disk_free, Some(Amount::Bytes(bytes)), "{text}");
    }
    assert_eq!(config("disk_free_limit.relative = 1.5").limits.disk_free.unwrap().bytes(1000), 1500);
}

#[test]
fn guest_stays_on_loopback_until_it_is_freed_by_name() {
    let cases: [(_, &[_]); 4] = [
        ("", &["guest"]),
        ("loopback_users.ops\\.team = true", &["ops.team", "guest"]),
        ("loopback_users.guest = false", &[]),
        ("loopback_users = none", &[]),
    ];
    for (file, users) in cases {
        assert_eq!(config(file).loopback_users, users, "{file}");
    }
}

#[test]
fn values_take_in_variables_keys_and_files() {
    let files = [
        (
            "a.conf",
            "default_user = $(WHO)-$(cluster_name)\ncluster_name = $( WHERE )\ndefault_pass = $(< DIR/pass)",
        ),
        ("pass", "s3cret\n"),
    ];
    let config = load_from(&files, &[("WHO", "a#"), ("WHERE", "eu")], "--config DIR/a.conf").unwrap().config;
    assert_eq!((&*config.default_user.name, config.default_user.password.reveal()), ("a#-eu", "s3cret"));
    // Only files are expanded.
    let config = config_of("", &[("LEVERET_DEFAULT_PASS", "$(x)")], "");
    assert_eq!(config.default_user.password.reveal(), "$(x)");
}

#[test]
fn a_directory_is_read_in_the_order_of_its_names() {
    let files = [
        ("main.conf", "include conf.d/*.conf\nframe_max = 8192"),
        ("conf.d/20-b.conf", "heartbeat = 2"),
        ("conf.d/10-a.conf", "heartbeat = 1\nchannel_max = 1\nframe_max = 4096"),
        ("conf.d/30-c.conf.bak", "heartbeat = 3"),
        ("conf.d/.#40.conf", "nonsense"),
    ];
    let cases = [("DIR/conf.d", 4096), ("DIR/main.conf", 8192), ("DIR/main.conf --config DIR/conf.d", 4096)];
    for (paths, frame_max) in cases {
        let amqp = load_from(&files, &[], &format!("--config {paths}")).unwrap().config.amqp.settings;
        assert_eq!((amqp.heartbeat_seconds, amqp.channel_max, amqp.frame_max), (2, 1, frame_max), "{paths}");
    }
}
