//! Limits how fast passwords can be guessed.
//!
//! Only a password that has not been tried before costs anything. So a client that retries a stale one, or a
//! thousand that reconnect with the right one, lock no one out.

use std::hash::{BuildHasher, Hash, RandomState};
use std::net::{IpAddr, Ipv6Addr};

use foldhash::HashMap;
use leveret_shard::Millis;

/// How many guesses are allowed at once, and how long each takes to be forgiven.
const FOR_A_USER: (u64, Millis) = (10, 1000);
const FOR_AN_ADDRESS: (u64, Millis) = (100, 100);
const MAX_ENTRIES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Open,
    Right,
    Wrong,
}

#[derive(Default)]
pub(super) struct Throttle {
    keys: RandomState,
    /// When each address, and each user at an address, will have been forgiven everything.
    debts: HashMap<u64, Millis>,
    attempts: HashMap<u64, Verdict>,
}

/// One host can have a whole IPv6 network.
fn source(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl Throttle {
    /// Returns the attempt's key and what is known of it, or `None` if there have been too many guesses.
    pub(super) fn attempt(
        &mut self,
        from: IpAddr,
        user: &[u8],
        secret: impl Hash,
        now: Millis,
    ) -> Option<(u64, Verdict)> {
        let from = source(from);
        let attempt = self.keys.hash_one((from, user, secret));
        if let Some(&verdict) = self.attempts.get(&attempt) {
            return Some((attempt, verdict));
        }
        let mut debts = [(0, 0); 2];
        for (debt, (key, (burst, cost))) in debts.iter_mut().zip(self.accounts(from, user)) {
            *debt = (key, self.debts.get(&key).map_or(now, |&until| until.max(now)) + cost);
            if debt.1 > now + burst * cost {
                return None;
            }
        }
        if self.attempts.len() >= MAX_ENTRIES {
            self.attempts.retain(|_, verdict| *verdict == Verdict::Right);
            self.debts.retain(|_, until| *until > now);
            if self.attempts.len() >= MAX_ENTRIES / 2 {
                self.attempts.clear();
            }
        }
        self.debts.extend(debts);
        self.attempts.insert(attempt, Verdict::Open);
        Some((attempt, Verdict::Open))
    }

    fn accounts(&self, from: IpAddr, user: &[u8]) -> [(u64, (u64, Millis)); 2] {
        [(self.keys.hash_one((from, user)), FOR_A_USER), (self.keys.hash_one(from), FOR_AN_ADDRESS)]
    }

    pub(super) fn verdict(&self, attempt: u64) -> Verdict {
        self.attempts.get(&attempt).copied().unwrap_or(Verdict::Open)
    }

    /// A right password was no guess, and its cost is given back.
    pub(super) fn conclude(&mut self, from: IpAddr, user: &[u8], attempt: u64, right: bool) {
        let verdict = if right { Verdict::Right } else { Verdict::Wrong };
        let before = self.attempts.get_mut(&attempt).map(|known| std::mem::replace(known, verdict));
        if right && before == Some(Verdict::Open) {
            for (key, (_, cost)) in self.accounts(source(from), user) {
                self.debts.entry(key).and_modify(|until| *until = until.saturating_sub(cost));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guess(throttle: &mut Throttle, address: &str, user: &str, password: u32, now: Millis) -> bool {
        let from = address.parse().unwrap();
        let attempt = throttle.attempt(from, user.as_bytes(), password, now);
        attempt.inspect(|&(key, _)| throttle.conclude(from, user.as_bytes(), key, password == 0)).is_some()
    }

    #[test]
    fn guesses_are_limited_and_repeats_are_not() {
        let throttle = &mut Throttle::default();
        assert!(guess(throttle, "192.0.2.1", "ann", 0, 0));
        assert_eq!((1..100).filter(|&n| guess(throttle, "192.0.2.1", "ann", n, 0)).count(), 10);
        assert!(guess(throttle, "192.0.2.1", "ann", 0, 0), "a password that has worked still does");
        assert!(guess(throttle, "192.0.2.1", "bob", 0, 0) && guess(throttle, "192.0.2.2", "ann", 1, 0));
        assert_eq!((100..200).filter(|&n| guess(throttle, "192.0.2.1", "ann", n, 3000)).count(), 3);
    }

    #[test]
    fn a_network_cannot_spread_its_guesses_over_users_and_addresses() {
        let throttle = &mut Throttle::default();
        let allowed = (0..999).filter(|n| guess(throttle, &format!("2001:db8::{n}"), &n.to_string(), 1, 0));
        assert_eq!(allowed.count(), 100);
    }
}
