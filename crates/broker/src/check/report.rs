//! The outcome of a check, as an operator reads it.

use std::fmt;
use std::path::PathBuf;

use leveret_log::Damage;

/// So many are printed for one file.
pub(super) const MAX_OFFSETS: usize = 8;

/// One problem in one file.
#[derive(Debug)]
pub struct Finding {
    pub path: PathBuf,
    /// The first few places that have it.
    pub offsets: Vec<u64>,
    pub problem: &'static str,
    /// What follows from it for a salvage, in sentences.
    pub effects: Vec<String>,
}

impl Finding {
    pub(super) fn new(Damage { path, offset, problem }: Damage, effects: Vec<String>) -> Self {
        Self { path, offsets: vec![offset], problem, effects }
    }
}

#[derive(Debug, Default)]
pub struct Report {
    pub damage: Vec<Finding>,
    /// What a crash leaves, which is no damage.
    pub torn: Vec<Finding>,
    /// What is intact. A message counts once for each queue that has it.
    pub queues: u64,
    pub messages: u64,
    pub lost_messages: u64,
    /// Whether what would tell how many are lost is lost itself.
    pub is_loss_uncounted: bool,
}

pub(super) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if self.problem != Damage::MISSING && !self.offsets.is_empty() {
            let offsets: Vec<_> = self.offsets.iter().take(MAX_OFFSETS).map(u64::to_string).collect();
            let more = if self.offsets.len() > MAX_OFFSETS { " and more" } else { "" };
            write!(f, " at offset {}{more}", offsets.join(", "))?;
        }
        writeln!(f, ": {}", self.problem)?;
        self.effects.iter().try_for_each(|effect| writeln!(f, "    {effect}"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.damage.iter().try_for_each(|finding| write!(f, "Damage: {finding}"))?;
        self.torn.iter().try_for_each(|finding| write!(f, "Torn tail: {finding}"))?;
        writeln!(f, "Intact: {}, {}", count(self.queues, "queue"), count(self.messages, "message"))?;
        let lost = count(self.lost_messages, "message");
        match (self.lost_messages, self.is_loss_uncounted) {
            _ if self.damage.is_empty() => writeln!(f, "No damage"),
            (_, false) => writeln!(f, "Lost: {lost}"),
            (0, true) => writeln!(f, "Lost: possibly messages that cannot be counted"),
            (_, true) => writeln!(f, "Lost: {lost}, and possibly others that cannot be counted"),
        }
    }
}
