//! Gathers the entries of every source, and reads the configuration from them.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use crate::entry::{Entry, Remark};
use crate::files::Files;
use crate::reader::{Reader, Setting};
use crate::substitution::Scope;
use crate::variables::{CONFIG_VARIABLE, Variables};
use crate::{Config, Flags, leftovers, sections};

#[derive(Debug)]
pub struct Loaded {
    pub config: Config,
    /// What `config` was made of.
    pub settings: Vec<Setting>,
    pub warnings: Vec<Remark>,
}

/// Every mistake that was found, one on each line.
#[derive(Debug)]
pub struct ConfigError(pub Vec<Remark>);

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the configuration is not valid")?;
        self.0.iter().try_for_each(|mistake| write!(f, "\n  {mistake}"))
    }
}

impl std::error::Error for ConfigError {}

pub fn load(
    flags: &Flags,
    variables: impl IntoIterator<Item = (OsString, OsString)>,
) -> Result<Loaded, ConfigError> {
    let mut reader = Reader::new(gather(flags, &Variables::new(variables))?);
    let config = sections::read(&mut reader);
    leftovers::judge(&mut reader);
    let Reader { settings, warnings, errors, .. } = reader;
    if errors.is_empty() { Ok(Loaded { config, settings, warnings }) } else { Err(ConfigError(errors)) }
}

/// The lowest source comes first.
fn gather(flags: &Flags, variables: &Variables) -> Result<Vec<Entry>, ConfigError> {
    let mut files = Files::default();
    let from_variable = variables.get(CONFIG_VARIABLE).filter(|_| flags.config.is_empty()).map(PathBuf::from);
    flags.config.iter().chain(&from_variable).for_each(|path| files.read(path));

    let (mut entries, mut errors) = (Vec::new(), files.errors);
    let scope = Scope { entries: &files.entries, variables };
    let expanded = files.entries.iter().map(|entry| {
        Ok(Entry { value: scope.expand(entry).map_err(|cause| entry.remark(cause))?, ..entry.clone() })
    });
    for entry in expanded.chain(variables.entries()).chain(flags.entries().map(Ok)) {
        match entry {
            Ok(entry) => entries.push(entry),
            Err(mistake) => errors.push(mistake),
        }
    }
    if errors.is_empty() { Ok(entries) } else { Err(ConfigError(errors)) }
}
