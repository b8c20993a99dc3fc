//! Memory, disk, messages and consumers.

use crate::reader::Reader;
use crate::values::{bytes_in, factor, millis, size};
use crate::{Amount, Limits, Source};

pub(super) const MAX_MESSAGE_BYTES: u64 = 128 << 20;
const MEMORY_SHARE: f64 = 0.6;

pub(super) fn read(reader: &mut Reader) -> Limits {
    let memory_keys =
        ["memory_limit", "vm_memory_high_watermark.absolute", "vm_memory_high_watermark.relative"];
    let disk_keys = ["disk_free_limit", "disk_free_limit.absolute", "disk_free_limit.relative"];
    Limits {
        memory: amount(reader, memory_keys, 1.0).unwrap_or_else(|| {
            reader.note(memory_keys[2], Some(MEMORY_SHARE.to_string()), &Source::Default);
            Amount::TimesMemory(MEMORY_SHARE)
        }),
        disk_free: amount(reader, disk_keys, 1000.0),
        total_memory_bytes: reader.optional(&["total_memory_available_override_value"], size),
        message_bytes: reader.get(&["max_message_size"], MAX_MESSAGE_BYTES, |text| {
            bytes_in(1..=MAX_MESSAGE_BYTES, size(text)?)
        }),
        consumer_timeout: reader.optional(&["consumer_timeout"], millis),
    }
}

/// The last of `keys` is relative. From one source, an absolute key wins over it, as in RabbitMQ.
fn amount(reader: &mut Reader, keys: [&str; 3], max_factor: f64) -> Option<Amount> {
    let (key, entry) = reader.winner(&keys)?;
    if key == keys[2] {
        reader.parse(key, &entry, factor(max_factor)).map(Amount::TimesMemory)
    } else {
        reader.parse(key, &entry, size).map(Amount::Bytes)
    }
}
