//! The configuration, from what an operator writes to what the broker gets.

mod files;
mod listeners;
mod mistakes;
mod precedence;

use std::fs;

use clap::Parser;
use leveret_config::{Config, ConfigError, Flags, Loaded};
use tempfile::TempDir;

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    flags: Flags,
}

/// In every text, `DIR` stands for a directory that holds `files` and an empty file named `pem`.
fn load_from(files: &[(&str, &str)], variables: &[(&str, &str)], flags: &str) -> Result<Loaded, String> {
    let dir = TempDir::new().unwrap();
    let dir_name = dir.path().to_str().unwrap();
    let place = |text: &str| text.replace("DIR", dir_name);
    for (name, text) in files.iter().chain(&[("pem", "")]) {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, place(text)).unwrap();
    }
    let cli = Cli::parse_from(["leveret"].into_iter().chain(flags.split_whitespace()).map(place));
    let variables = variables.iter().map(|(name, value)| (name.into(), place(value).into()));
    leveret_config::load(&cli.flags, variables).map_err(|ConfigError(mistakes)| {
        let lines: Vec<_> = mistakes.iter().map(ToString::to_string).collect();
        lines.join("\n").replace(&format!("{dir_name}/"), "")
    })
}

fn load(file: &str, variables: &[(&str, &str)], flags: &str) -> Result<Loaded, String> {
    load_from(&[("a.conf", file)], variables, &format!("--config DIR/a.conf {flags}"))
}

/// Of sources in which nothing is ignored.
fn config_of(file: &str, variables: &[(&str, &str)], flags: &str) -> Config {
    let loaded = load(file, variables, flags).unwrap();
    assert_eq!(loaded.warnings, [], "{file}");
    loaded.config
}

fn config(file: &str) -> Config {
    config_of(file, &[], "")
}
