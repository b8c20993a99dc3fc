//! The log: one line for each event, as text or as JSON, whatever a client has put into its fields.

use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use leveret_config::{Log, LogFormat, LogOutput};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::signal::unix::Signal;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, layer};

pub(crate) struct LogFile {
    path: PathBuf,
    file: Mutex<File>,
}

impl LogFile {
    fn open(path: &Path) -> io::Result<File> {
        File::options().create(true).append(true).mode(0o640).open(path)
    }

    /// This is how a tool that rotates logs gets us to let go of the file that it has renamed.
    pub(crate) async fn reopen_on(self: Arc<Self>, mut signal: Signal) {
        while signal.recv().await.is_some() {
            match Self::open(&self.path) {
                Ok(file) => *self.file.lock() = file,
                Err(error) => tracing::warn!(path = ?self.path, %error, "cannot reopen the log file"),
            }
        }
    }
}

pub(crate) fn start(log: &Log) -> anyhow::Result<Option<Arc<LogFile>>> {
    let (mut log_file, mut to_file) = (None, None);
    if let Some((path, output)) = &log.file {
        let file =
            LogFile::open(path).with_context(|| format!("cannot open the log file {}", path.display()))?;
        let file = log_file.insert(Arc::new(LogFile { path: path.clone(), file: Mutex::new(file) })).clone();
        to_file = Some(lines(*output, move |line| file.file.lock().write_all(line)));
    }
    let to_console = log.console.map(|output| lines(output, |line| io::stderr().write_all(line)));
    tracing_subscriber::registry().with(to_console).with(to_file).init();
    Ok(log_file)
}

fn lines<S>(output: LogOutput, write: impl Fn(&[u8]) -> io::Result<()> + 'static) -> impl Layer<S>
where
    S: Subscriber + for<'a> tracing_subscriber::registry::LookupSpan<'a>,
{
    let levels = Targets::new()
        .with_target("leveret", output.level)
        .with_default(output.level.min(LevelFilter::ERROR));
    Lines { format: output.format, write }.with_filter(levels)
}

struct Lines<W> {
    format: LogFormat,
    write: W,
}

impl<S: Subscriber, W: Fn(&[u8]) -> io::Result<()> + 'static> Layer<S> for Lines<W> {
    fn on_event(&self, event: &Event<'_>, _: layer::Context<'_, S>) {
        let mut record = Record::default();
        event.record(&mut record);
        let (mut time, level) = (String::new(), *event.metadata().level());
        SystemTime.format_time(&mut Writer::new(&mut time)).expect("a string takes everything");
        let line = match self.format {
            LogFormat::Text => record.to_text(&time, level),
            LogFormat::Json => record.to_json(&time, level),
        };
        // A log that cannot be written is no reason not to serve.
        let _ = (self.write)((line + "\n").as_bytes());
    }
}

#[derive(Default)]
struct Record {
    message: String,
    fields: Vec<(&'static str, Value)>,
}

impl Record {
    fn to_text(&self, time: &str, level: Level) -> String {
        let mut line = format!("{time} {level:>5} ");
        for character in self.message.chars() {
            if character.is_control() { line.extend(character.escape_debug()) } else { line.push(character) }
        }
        let is_bare = |character: char| character.is_ascii_graphic() && !"\"=\\".contains(character);
        for (name, value) in &self.fields {
            match value {
                Value::String(text) if !text.is_empty() && text.chars().all(is_bare) => {
                    write!(line, " {name}={text}")
                }
                Value::String(text) => write!(line, " {name}={text:?}"),
                _ => write!(line, " {name}={value}"),
            }
            .expect("a string takes everything");
        }
        line
    }

    /// The first three names, and those of the levels, are RabbitMQ's.
    fn to_json(&self, time: &str, level: Level) -> String {
        let level = if level == Level::WARN { "warning".to_owned() } else { level.as_str().to_lowercase() };
        let head = [("time", time.into()), ("level", level.into()), ("msg", self.message.as_str().into())];
        let members = head.iter().chain(&self.fields).map(|(name, value)| format!("\"{name}\":{value}"));
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    }
}

impl Visit for Record {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "message" => self.message = value.to_owned(),
            name => self.fields.push((name, value.into())),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        // The `Debug` of a string has quotes of its own, and escapes that are mostly JSON's.
        let text = format!("{value:?}");
        let unquoted = serde_json::from_str::<String>(&text).ok().filter(|_| field.name() != "message");
        self.record_str(field, &unquoted.unwrap_or(text));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.fields.push((field.name(), value.into()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(format: LogFormat) -> String {
        let log = Arc::new(Mutex::new(Vec::new()));
        let sink = log.clone();
        let layer =
            lines(LogOutput { level: LevelFilter::INFO, format }, move |line| sink.lock().write_all(line));
        let name = "a\n\"b\" c=d";
        tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), || {
            tracing::debug!("too fine");
            tracing::warn!(shown = %name, debugged = ?name, count = 3, peer = %"[::1]:5", "saw {name}");
        });
        String::from_utf8(log.lock().clone()).unwrap()
    }

    #[test]
    fn a_client_cannot_forge_a_line_or_a_field_of_text() {
        let expected =
            r#" WARN saw a\n"b" c=d shown="a\n\"b\" c=d" debugged="a\n\"b\" c=d" count=3 peer=[::1]:5"#;
        assert_eq!(logged(LogFormat::Text).split_once(' ').unwrap().1, format!("{expected}\n"));
    }

    #[test]
    fn json_carries_each_field_as_it_was() {
        let line = logged(LogFormat::Json);
        let json: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(line.lines().count(), 1);
        assert_eq!((&json["level"], &json["count"]), (&"warning".into(), &3.into()));
        assert_eq!([&json["shown"], &json["debugged"]], ["a\n\"b\" c=d"; 2]);
    }
}
