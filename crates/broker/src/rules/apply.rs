//! Checks and applies edits, and lists the edits that rebuild the rules. One that is refused changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Edit, Pattern, Permission, Policy, Quotas, Rules, Tier, TopicPermission, VhostRules};
use crate::arguments::check_policy;
use crate::{Error, Name};

fn set<T>(map: &mut BTreeMap<Name, T>, name: &Name, value: Option<T>) {
    match value {
        Some(value) => map.insert(name.clone(), value),
        None => map.remove(name),
    };
}

fn check_name(kind: &str, name: &Name) -> Result<(), Error> {
    if name.is_empty() {
        return Err(Error::Precondition(format!("a {kind} needs a name")));
    }
    name.check_length(kind)
}

fn check_quotas(quotas: &Quotas, known: [&str; 2]) -> Result<(), Error> {
    match quotas.keys().find(|name| !known.contains(&&***name)) {
        Some(name) => {
            Err(Error::Precondition(format!("unknown limit '{name}', expected {}", known.join(" or "))))
        }
        None => Ok(()),
    }
}

impl Rules {
    fn vhost(&mut self, name: &Name) -> Result<&mut VhostRules, Error> {
        self.vhosts.get_mut(name).ok_or_else(|| Error::NotFound(format!("vhost '{name}' does not exist")))
    }

    fn vhost_for(&mut self, name: &Name, user: &Name) -> Result<&mut VhostRules, Error> {
        if !self.users.contains_key(user) {
            return Err(Error::NotFound(format!("user '{user}' does not exist")));
        }
        self.vhost(name)
    }

    pub(crate) fn apply(&mut self, edit: &Edit) -> Result<(), Error> {
        match edit {
            Edit::Vhost { name, settings: Some(settings) } => {
                check_name("vhost", name)?;
                self.vhosts.entry(name.clone()).or_default().settings = settings.clone();
            }
            Edit::Vhost { name, settings: None } => {
                if self.vhost(name)?.settings.protected_from_deletion {
                    return Err(Error::Precondition(format!("vhost '{name}' is protected from deletion")));
                }
                self.vhosts.remove(name);
            }
            Edit::VhostQuotas { vhost, quotas } => {
                check_quotas(quotas, ["max-connections", "max-queues"])?;
                self.vhost(vhost)?.quotas = quotas.clone();
            }
            Edit::User { name, user: Some(user) } => {
                check_name("user", name)?;
                check_quotas(&user.quotas, ["max-connections", "max-channels"])?;
                self.users.insert(name.clone(), user.clone());
            }
            Edit::User { name, user: None } => {
                self.users.remove(name);
                for vhost in self.vhosts.values_mut() {
                    vhost.permissions.remove(name);
                    vhost.topic_permissions.remove(name);
                }
            }
            Edit::Permission { vhost, user, patterns } => {
                let compile = |patterns: &[String; 3]| {
                    let [configure, write, read] =
                        patterns.each_ref().map(|source| Pattern::permitting(source));
                    Ok::<_, Error>(Permission { configure: configure?, write: write?, read: read? })
                };
                let permission = patterns.as_ref().map(compile).transpose()?;
                set(&mut self.vhost_for(vhost, user)?.permissions, user, permission);
            }
            Edit::TopicPermission { vhost, user, exchange, patterns } => {
                let compile = |patterns: &[String; 2]| {
                    let [write, read] =
                        patterns.each_ref().map(|source| Pattern::for_topics(source, user, vhost));
                    Ok::<_, Error>(TopicPermission { write: write?, read: read? })
                };
                let permission = patterns.as_ref().map(compile).transpose()?;
                let by_user = &mut self.vhost_for(vhost, user)?.topic_permissions;
                let mut own = by_user.remove(user).unwrap_or_default();
                set(&mut own, exchange, permission);
                set(by_user, user, Some(own).filter(|own| !own.is_empty()));
            }
            Edit::Policy { vhost, tier, name, policy } => {
                let compile = |definition: &super::PolicyDefinition| {
                    check_name("policy", name)?;
                    check_policy(vhost, name, definition.keys.as_table())?;
                    let pattern = Pattern::new(&definition.pattern)?;
                    Ok::<_, Error>(Arc::new(Policy {
                        name: name.clone(),
                        definition: definition.clone(),
                        pattern,
                    }))
                };
                let policy = policy.as_ref().map(compile).transpose()?;
                set(&mut self.vhost(vhost)?.policies[*tier as usize], name, policy);
            }
            Edit::GlobalParameter { name, value } => {
                check_name("parameter", name)?;
                set(&mut self.global_parameters, name, value.clone());
            }
        }
        Ok(())
    }

    pub(crate) fn edits(&self) -> Vec<Edit> {
        let users =
            self.users.iter().map(|(name, user)| Edit::User { name: name.clone(), user: Some(user.clone()) });
        let mut edits: Vec<_> = users.collect();
        for (name, value) in &self.global_parameters {
            edits.push(Edit::GlobalParameter { name: name.clone(), value: Some(value.clone()) });
        }
        self.vhosts.iter().for_each(|(name, rules)| rules.list_edits(name, &mut edits));
        edits
    }
}

impl VhostRules {
    fn list_edits(&self, name: &Name, edits: &mut Vec<Edit>) {
        let (vhost, source) = (|| name.clone(), |pattern: &Pattern| pattern.source().to_owned());
        edits.push(Edit::Vhost { name: vhost(), settings: Some(self.settings.clone()) });
        edits.push(Edit::VhostQuotas { vhost: vhost(), quotas: self.quotas.clone() });
        for (user, Permission { configure, write, read }) in &self.permissions {
            let patterns = Some([configure, write, read].map(source));
            edits.push(Edit::Permission { vhost: vhost(), user: user.clone(), patterns });
        }
        for (user, exchanges) in &self.topic_permissions {
            for (exchange, TopicPermission { write, read }) in exchanges {
                let (user, exchange, patterns) =
                    (user.clone(), exchange.clone(), Some([write, read].map(source)));
                edits.push(Edit::TopicPermission { vhost: vhost(), user, exchange, patterns });
            }
        }
        for tier in [Tier::User, Tier::Operator] {
            for (name, policy) in self.policies(tier) {
                let (name, policy) = (name.clone(), Some(policy.definition.clone()));
                edits.push(Edit::Policy { vhost: vhost(), tier, name, policy });
            }
        }
    }
}
