//! What clients declare, and the facts in which the catalog's journal and checkpoints record it.
//! All of this is a disk format, in postcard's encoding: variants may only be added at the end.

use leveret_fields::TableBuf;
use leveret_shard::QueueId;
use serde::{Deserialize, Serialize};

use crate::{Edit, Name};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum QueueType {
    #[default]
    Classic,
    Quorum,
    Stream,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ExchangeDefinition {
    pub name: Name,
    pub kind: Name,
    pub durable: bool,
    pub auto_delete: bool,
    pub internal: bool,
    pub arguments: TableBuf,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct QueueDefinition {
    /// Empty to have the broker choose one.
    pub name: Name,
    pub durable: bool,
    pub exclusive: bool,
    pub auto_delete: bool,
    pub arguments: TableBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Destination {
    Queue(Name),
    Exchange(Name),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BindingDefinition {
    pub source: Name,
    pub destination: Destination,
    pub key: Name,
    pub arguments: TableBuf,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Fact {
    Edited(Edit),
    ExchangeAdded {
        vhost: Name,
        exchange: ExchangeDefinition,
        delay_queue: Option<QueueId>,
    },
    ExchangeRemoved {
        vhost: Name,
        name: Name,
    },
    QueueAdded {
        vhost: Name,
        queue: QueueDefinition,
        kind: QueueType,
        id: QueueId,
    },
    QueueRemoved {
        id: QueueId,
    },
    Bound {
        vhost: Name,
        binding: BindingDefinition,
    },
    Unbound {
        vhost: Name,
        binding: BindingDefinition,
    },
    /// In a checkpoint, which no longer mentions the deleted queues that used these numbers.
    QueueNumbersUsed {
        below: u64,
    },
    ArgumentsChanged {
        id: QueueId,
        arguments: TableBuf,
    },
}
