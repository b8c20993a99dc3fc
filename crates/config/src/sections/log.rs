//! Where the log goes, and how much of it.

use tracing::level_filters::LevelFilter;

use crate::reader::Reader;
use crate::values::{boolean, one_of, path};
use crate::{Log, LogFormat, LogOutput};

const LEVELS: [(&str, LevelFilter); 9] = [
    ("debug", LevelFilter::DEBUG),
    ("info", LevelFilter::INFO),
    ("notice", LevelFilter::WARN),
    ("warning", LevelFilter::WARN),
    ("error", LevelFilter::ERROR),
    ("critical", LevelFilter::ERROR),
    ("alert", LevelFilter::ERROR),
    ("emergency", LevelFilter::ERROR),
    ("none", LevelFilter::OFF),
];
const FORMATS: [(&str, LogFormat); 2] = [("plaintext", LogFormat::Text), ("json", LogFormat::Json)];

pub(super) fn read(reader: &mut Reader) -> Log {
    let has_console = reader.get(&["log.console"], true, boolean);
    let console = output(reader, "console", has_console);
    let dir = reader.optional(&["log.dir"], path).unwrap_or_default();
    let path = reader.get(&["log.file"], false, |text| match text {
        "false" => Ok(None),
        "true" => Err("expected false or a path".to_owned()),
        _ => path(text).map(|path| Some(dir.join(path))),
    });
    let file = output(reader, "file", path.is_some());
    Log { console, file: path.zip(file) }
}

fn output(reader: &mut Reader, name: &str, is_on: bool) -> Option<LogOutput> {
    let (level, formatter) = (format!("log.{name}.level"), format!("log.{name}.formatter"));
    let (level_keys, format_keys) =
        ([&*level, "log.level", "log.default.level"], [&*formatter, "log.format"]);
    if !is_on {
        reader.optional(&level_keys, one_of(&LEVELS));
        reader.optional(&format_keys, one_of(&FORMATS));
        return None;
    }
    Some(LogOutput {
        level: reader.get(&level_keys, "info", one_of(&LEVELS)),
        format: reader.get(&format_keys, "plaintext", one_of(&FORMATS)),
    })
}
