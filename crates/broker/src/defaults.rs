//! What the configuration decides, as opposed to the catalog.

use crate::{Edit, Error, MAX_BODY_BYTES, Name, Password, QueueType, Rules, UserDefinition, VhostSettings};

const GUEST: &str = "guest";
pub const ADMINISTRATOR: &str = "administrator";
/// A global parameter that a salvage leaves if the last administrator was lost. The next start removes it.
pub(crate) const LOCKED_OUT: &str = "locked_out";

#[derive(Clone)]
pub struct Defaults {
    pub node_name: String,
    /// Until the global parameter `cluster_name` is set.
    pub cluster_name: String,
    pub loopback_users: Vec<String>,
    /// At most `MAX_BODY_BYTES`.
    pub max_body_bytes: u64,
    /// For queues and consumers that have none of their own.
    pub consumer_timeout_millis: Option<u64>,
    pub queue_type: QueueType,
    /// How often counts are noted, for rates and their history.
    pub sample_millis: u64,
    /// Given to a broker that has no vhost and no user, or whose administrators a salvage could not keep.
    pub first_user: Option<FirstUser>,
}

impl Default for Defaults {
    fn default() -> Self {
        Self {
            node_name: "leveret@localhost".to_owned(),
            cluster_name: "leveret".to_owned(),
            loopback_users: vec![GUEST.to_owned()],
            max_body_bytes: MAX_BODY_BYTES,
            consumer_timeout_millis: None,
            queue_type: QueueType::Classic,
            sample_millis: 5000,
            first_user: Some(FirstUser::default()),
        }
    }
}

#[derive(Clone)]
pub struct FirstUser {
    pub name: String,
    pub password: String,
    pub tags: Vec<String>,
    pub vhost: String,
    /// For configuring, writing and reading.
    pub permissions: [String; 3],
}

impl Default for FirstUser {
    fn default() -> Self {
        Self {
            name: GUEST.to_owned(),
            password: GUEST.to_owned(),
            tags: vec![ADMINISTRATOR.to_owned()],
            vhost: "/".to_owned(),
            permissions: [".*"; 3].map(String::from),
        }
    }
}

impl Defaults {
    /// A stream's deliveries are never requeued.
    pub(crate) fn consumer_timeout_in(&self, kind: QueueType) -> Option<u64> {
        self.consumer_timeout_millis.filter(|_| kind != QueueType::Stream)
    }

    /// What a start adds to these rules.
    pub(crate) fn opening_edits(&self, rules: &Rules) -> Vec<Edit> {
        let is_locked_out = rules.global_parameters.contains_key(LOCKED_OUT.as_bytes());
        let is_new = rules.users.is_empty() && rules.vhosts.is_empty();
        let first = self.first_user.iter().filter(|_| is_new || is_locked_out).flat_map(FirstUser::edits);
        let exists =
            |edit: &Edit| matches!(edit, Edit::Vhost { name, .. } if rules.vhosts.contains_key(name));
        let unlock = is_locked_out.then(|| Edit::GlobalParameter { name: LOCKED_OUT.into(), value: None });
        first.filter(|edit| !exists(edit)).chain(unlock).collect()
    }
}

impl FirstUser {
    pub fn check(&self) -> Result<(), Error> {
        let mut rules = Rules::default();
        self.edits_with(Password::default()).iter().try_for_each(|edit| rules.apply(edit))
    }

    fn edits(&self) -> [Edit; 3] {
        self.edits_with(if self.password == GUEST {
            Password::well_known(GUEST)
        } else {
            Password::slow(&self.password)
        })
    }

    fn edits_with(&self, password: Password) -> [Edit; 3] {
        let (name, vhost) = (Name::from(&*self.name), Name::from(&*self.vhost));
        let tags = self.tags.iter().map(|tag| Name::from(&**tag)).collect();
        let settings = VhostSettings { description: "Default virtual host".to_owned(), ..Default::default() };
        [
            Edit::Vhost { name: vhost.clone(), settings: Some(settings) },
            Edit::User {
                name: name.clone(),
                user: Some(UserDefinition { password, tags, ..Default::default() }),
            },
            Edit::Permission { vhost, user: name, patterns: Some(self.permissions.clone()) },
        ]
    }
}
