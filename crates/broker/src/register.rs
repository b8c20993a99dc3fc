//! All open sessions, the quotas that they count towards, and what the closed ones have counted.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use leveret_shard::Traffic;

use crate::access::Seat;
use crate::catalog::{SessionId, VhostKey};
use crate::rules::reached;
use crate::{ChannelStatus, Churn, Error, Name, Presence, Rules};

/// What a user or a vhost has open.
#[derive(Default)]
struct Use {
    connections: usize,
    channels: usize,
}

#[derive(Default)]
pub(crate) struct Register {
    pub(crate) sessions: BTreeMap<SessionId, Arc<Presence>>,
    by_user: HashMap<Name, Use>,
    by_vhost: HashMap<VhostKey, usize>,
    /// What closed channels have counted.
    pub(crate) retired: HashMap<VhostKey, Traffic>,
    /// What closed connections have received and sent.
    pub(crate) retired_bytes: [u64; 2],
    pub(crate) churn: Churn,
}

impl Register {
    pub(crate) fn enter(&mut self, presence: &Arc<Presence>, rules: &Rules) -> Result<(), Error> {
        let Seat { user, vhost, vhost_name } = &presence.seat;
        if presence.origin.is_some() {
            let refused = |whose: &str, limit| {
                Err(Error::NotAllowed(format!(
                    "access to vhost '{vhost_name}' refused for user '{user}': {whose}connection limit ({limit}) is reached"
                )))
            };
            let in_vhost = self.by_vhost.get(vhost).copied().unwrap_or(0);
            if let Some(limit) = reached(&rules.vhosts[vhost_name].quotas, "max-connections", in_vhost) {
                return refused("", limit);
            }
            let of_user = self.by_user.get(user).map_or(0, |used| used.connections);
            if let Some(limit) = reached(&rules.users[user].quotas, "max-connections", of_user) {
                return refused("user ", limit);
            }
            *self.by_vhost.entry(*vhost).or_default() += 1;
            self.by_user.entry(user.clone()).or_default().connections += 1;
            self.churn.connections_opened += 1;
        }
        self.sessions.insert(presence.id, presence.clone());
        Ok(())
    }

    /// Moves what the vhosts that are not `alive` have counted under the null key.
    pub(crate) fn forget_vhosts(&mut self, alive: impl Fn(VhostKey) -> bool) {
        let mut orphaned = Traffic::default();
        self.retired.extract_if(|&key, _| !alive(key)).for_each(|(_, traffic)| orphaned += &traffic);
        self.retired.insert(VhostKey::default(), orphaned);
    }

    /// Its channels must be closed.
    pub(crate) fn leave(&mut self, presence: &Presence) {
        self.sessions.remove(&presence.id);
        if presence.origin.is_some() {
            let Seat { user, vhost, .. } = &presence.seat;
            self.churn.connections_closed += 1;
            self.retired_bytes[0] += presence.received_bytes.get();
            self.retired_bytes[1] += presence.sent_bytes.get();
            self.by_user.get_mut(user).expect("it entered").connections -= 1;
            *self.by_vhost.get_mut(vhost).expect("it entered") -= 1;
            if self.by_user[user].connections == 0 {
                self.by_user.remove(user);
            }
            if self.by_vhost[vhost] == 0 {
                self.by_vhost.remove(vhost);
            }
        }
    }

    pub(crate) fn open_channel(
        &mut self,
        presence: &Presence,
        number: u16,
        rules: &Rules,
    ) -> Result<Arc<ChannelStatus>, Error> {
        let user = &presence.seat.user;
        if let Some(used) = self.by_user.get_mut(user).filter(|_| presence.origin.is_some()) {
            let quotas = rules.users.get(user).map(|user| &user.quotas);
            if let Some(limit) = quotas.and_then(|quotas| reached(quotas, "max-channels", used.channels)) {
                return Err(Error::NotAllowed(format!(
                    "number of channels opened for user '{user}' has reached the maximum allowed user limit of ({limit})"
                )));
            }
            used.channels += 1;
            self.churn.channels_opened += 1;
        }
        let status =
            Arc::new(ChannelStatus { number, serial: self.churn.channels_opened, ..Default::default() });
        let mut channels = presence.channels.lock();
        let index = channels.partition_point(|other| other.number < number);
        channels.insert(index, status.clone());
        Ok(status)
    }

    pub(crate) fn close_channel(&mut self, presence: &Presence, status: &ChannelStatus) {
        let mut channels = presence.channels.lock();
        let index = channels.partition_point(|other| other.number < status.number);
        channels.remove(index);
        *self.retired.entry(presence.seat.vhost).or_default() += &status.traffic();
        if let Some(used) = self.by_user.get_mut(&presence.seat.user).filter(|_| presence.origin.is_some()) {
            used.channels -= 1;
            self.churn.channels_closed += 1;
        }
    }
}
