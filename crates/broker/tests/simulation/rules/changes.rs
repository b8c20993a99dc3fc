//! The changes that an operator might make, and a description of their result.

use std::collections::BTreeSet;

use fastrand::Rng;
use leveret_broker::{
    ApplyTo, Broker, Edit, Entry, Name, PolicyDefinition, Tier, UserDefinition, VhostSettings,
};
use leveret_fields::{TableBuf, Value};

use crate::harness::{binding, delayed_exchange, queue, text};

/// Everything that an operator can set, and the settings that follow from it.
pub(super) fn describe(broker: &Broker) -> BTreeSet<String> {
    let (rules, mut lines) = (broker.rules(Clone::clone), BTreeSet::new());
    lines.extend(rules.users.iter().map(|user| format!("{user:?}")));
    for (name, vhost) in &rules.vhosts {
        let policies = [Tier::User, Tier::Operator].map(|tier| vhost.policies(tier));
        let policies =
            policies.map(|all| Vec::from_iter(all.iter().map(|(name, policy)| (name, &policy.definition))));
        let rights =
            Vec::from_iter(vhost.permissions.iter().map(|(user, rights)| (user, rights.read.source())));
        lines.insert(format!("{name} {:?} {:?} {policies:?} {rights:?}", vhost.settings, vhost.quotas));
        lines.extend(
            broker.bindings(name, None, None).unwrap().iter().map(|bound| format!("{name} {bound:?}")),
        );
    }
    let vhosts = Vec::from_iter(rules.vhosts.keys().cloned());
    for queue in broker.describe_queues(&broker.queues(&vhosts, None)) {
        let settings = queue.settings(broker.defaults());
        let settings =
            Vec::from_iter(settings.iter().map(|setting| (setting.key, setting.value, setting.source)));
        lines.insert(format!("{} {:?} {settings:?}", queue.vhost, queue.definition));
    }
    lines
}

/// Keys of a policy, or with a `prefix` arguments. `value` may replace all values of a feature.
pub(super) fn settings(
    random: &mut Rng,
    prefix: &str,
    mut value: impl FnMut(&mut Rng) -> Option<Value<'static>>,
) -> TableBuf {
    let mut keys = TableBuf::new();
    let overflow = random.choice(["drop-head", "reject-publish", "reject-publish-dlx"]).unwrap();
    let mut number = |below| Value::I64(random.i64(1..below));
    let features: [&[_]; 11] = [
        &[("max-length", number(12))],
        &[("max-length-bytes", number(2000))],
        &[("message-ttl", number(200))],
        &[("delivery-limit", number(3))],
        &[("consumer-timeout", number(100))],
        &[("max-priority", number(9))],
        &[("overflow", text(overflow))],
        &[("group-header", text("key"))],
        &[("single-active-consumer", Value::Bool(true))],
        &[("delayed-retry-type", text("all")), ("delayed-retry-min", number(50))],
        &[("message-deduplication", Value::Bool(true)), ("cache-ttl", number(200))],
    ];
    for feature in random.choose_multiple(features, 3) {
        let other = value(random);
        feature.iter().for_each(|&(key, own)| keys.push(format!("{prefix}{key}"), other.unwrap_or(own)));
    }
    keys
}

fn any_policy(random: &mut Rng, vhost: Name) -> Edit {
    let policy = (random.u8(..4) > 0).then(|| PolicyDefinition {
        pattern: random.choice(["^q", "^q0", "^q[12]"]).unwrap().to_owned(),
        apply_to: random.choice([ApplyTo::All, ApplyTo::ClassicQueues, ApplyTo::QuorumQueues]).unwrap(),
        priority: random.i64(0..2),
        keys: settings(random, "", |_| None),
    });
    let (tier, name) =
        (random.choice([Tier::User, Tier::Operator]).unwrap(), random.choice(["a", "b"]).unwrap());
    Edit::Policy { vhost, tier, name: name.into(), policy }
}

/// Some name a user or a vhost that does not exist.
pub(super) fn any_edit(random: &mut Rng) -> Edit {
    let (vhost, user, keeps) = (Name::from("other"), Name::from("ann"), random.u8(..3) > 0);
    let mark = random.u16(..).to_string();
    match random.u8(..10) {
        0 | 1 => {
            let settings = keeps.then(|| VhostSettings { description: mark, ..Default::default() });
            Edit::Vhost { name: vhost, settings }
        }
        2 => {
            let definition = UserDefinition { tags: vec![(*mark).into()], ..Default::default() };
            Edit::User { name: user, user: keeps.then_some(definition) }
        }
        3 => Edit::Permission { vhost, user, patterns: keeps.then(|| [&mark; 3].map(Clone::clone)) },
        4 => Edit::VhostQuotas { vhost, quotas: [("max-connections".into(), random.i64(..))].into() },
        5 => any_policy(random, vhost),
        _ => any_policy(random, "/".into()),
    }
}

/// If it `is_sound`, its last entry binds the queue `name`. Otherwise that entry is wrong.
pub(super) fn import(random: &mut Rng, name: &str, is_sound: bool) -> Vec<Entry> {
    let vhost = || Name::from("other");
    vec![
        Entry::Edit(any_policy(random, "/".into())),
        Entry::Edit(Edit::Vhost { name: vhost(), settings: Some(VhostSettings::default()) }),
        Entry::Edit(Edit::grant_everything(vhost(), "guest".into())),
        Entry::Queue(vhost(), queue("q0", &[])),
        Entry::Queue(vhost(), queue(name, &[])),
        Entry::Exchange(vhost(), delayed_exchange("later")),
        Entry::Binding(vhost(), binding("later", if is_sound { name } else { "none" })),
    ]
}
