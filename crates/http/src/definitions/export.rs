//! Writes definitions, in an order that depends on nothing but their content.

use leveret_broker::{Broker, Destination, Name, Password, Tier, is_predeclared};
use serde::Serialize;
use utoipa::ToSchema;

use crate::routes::bindings::BindingRecord;
use crate::routes::exchanges::ExchangeRecord;
use crate::routes::parameters::{GlobalParameter, Parameter};
use crate::routes::permissions::{Permission, TopicPermission};
use crate::routes::policies::Policy;
use crate::routes::queues::QueueRecord;
use crate::routes::users::User;
use crate::routes::vhosts::VhostMetadata;
use crate::{RABBITMQ_VERSION, VERSION};

#[derive(Default, Serialize, ToSchema)]
pub(super) struct Definitions {
    rabbit_version: &'static str,
    rabbitmq_version: &'static str,
    product_name: &'static str,
    product_version: &'static str,
    /// Absent from a vhost's definitions, whose entries also name no vhost.
    #[serde(flatten)]
    access: Option<Access>,
    /// Only in a vhost's definitions.
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<VhostMetadata>,
    parameters: Vec<Parameter>,
    policies: Vec<Policy>,
    queues: Vec<QueueRecord>,
    exchanges: Vec<ExchangeRecord>,
    bindings: Vec<BindingRecord>,
}

#[derive(Serialize, ToSchema)]
struct Access {
    users: Vec<User>,
    vhosts: Vec<VhostRecord>,
    permissions: Vec<Permission>,
    topic_permissions: Vec<TopicPermission>,
    global_parameters: Vec<GlobalParameter>,
}

#[derive(Serialize, ToSchema)]
struct VhostRecord {
    name: String,
    #[serde(flatten)]
    fields: VhostMetadata,
    metadata: VhostMetadata,
}

impl Definitions {
    pub(super) fn of(broker: &Broker, vhosts: &[Name], is_whole: bool) -> Self {
        let mut rules = broker.rules(Clone::clone);
        rules.global_parameters.remove(super::IMPORT_HASH.as_bytes());
        let vhost_record = |(name, rules): (&Name, &leveret_broker::VhostRules)| {
            let metadata = VhostMetadata::of(&rules.settings);
            VhostRecord { name: name.to_string(), fields: metadata.clone(), metadata }
        };
        let access = is_whole.then(|| Access {
            users: rules.users.iter().map(|(name, user)| User::new(name, user, Password::export)).collect(),
            vhosts: rules.vhosts.iter().map(vhost_record).collect(),
            permissions: rules.vhosts.iter().flat_map(Permission::all_in).collect(),
            topic_permissions: rules.vhosts.iter().flat_map(TopicPermission::all_in).collect(),
            global_parameters: GlobalParameter::all(&rules).collect(),
        });
        let (rabbit_version, rabbitmq_version) = (RABBITMQ_VERSION, RABBITMQ_VERSION);
        let (product_name, product_version) = ("Leveret", VERSION);
        let mut all = Self {
            rabbit_version,
            rabbitmq_version,
            product_name,
            product_version,
            access,
            ..Self::default()
        };
        for (vhost, rules) in vhosts.iter().filter_map(|name| rules.vhosts.get_key_value(name)) {
            let shown = if is_whole { vhost } else { "" };
            all.metadata = (!is_whole).then(|| VhostMetadata::of(&rules.settings));
            all.parameters.extend(Parameter::all_in(shown, rules));
            all.policies.extend(Policy::all_in(shown, rules, Tier::User));
            all.add_topology(broker, vhost, shown);
        }
        all
    }

    /// Clients may change it meanwhile, so a binding is kept only if both of its ends were.
    fn add_topology(&mut self, broker: &Broker, vhost: &Name, shown: &str) {
        let vhosts = std::slice::from_ref(vhost);
        let mut queues = broker.describe_queues(&broker.queues(vhosts, None));
        queues.retain(|queue| !queue.definition.exclusive);
        queues.sort_unstable_by(|a, b| a.definition.name.cmp(&b.definition.name));
        self.queues.extend(queues.iter().map(|queue| QueueRecord::export(shown, queue)));

        let mut exchanges: Vec<_> =
            broker.exchanges(vhosts, None).into_iter().map(|found| found.definition).collect();
        exchanges.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let declared = exchanges.iter().filter(|exchange| !is_predeclared(&exchange.name));
        self.exchanges.extend(declared.map(|exchange| ExchangeRecord::new(shown, exchange)));

        let has_exchange =
            |name: &Name| exchanges.binary_search_by(|exchange| exchange.name.cmp(name)).is_ok();
        let bindings = broker.bindings(vhost, None, None).unwrap_or_default().into_iter().filter(|binding| {
            has_exchange(&binding.source)
                && match &binding.destination {
                    Destination::Queue(name) => {
                        queues.binary_search_by(|queue| queue.definition.name.cmp(name)).is_ok()
                    }
                    Destination::Exchange(name) => has_exchange(name),
                }
        });
        let mut bindings: Vec<_> = bindings.map(|binding| BindingRecord::new(shown, binding)).collect();
        bindings.sort_by_cached_key(BindingRecord::order);
        self.bindings.append(&mut bindings);
    }
}
