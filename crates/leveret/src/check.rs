//! `leveret check`: verifies a stopped broker's data directory, and salvages what is intact.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::ensure;
use leveret_broker::{Options, check};
use leveret_log::disk::{Dir, OsDisk};

use crate::{machine, restore};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The directory to verify. Nothing in it is changed
    #[arg(long, env = "LEVERET_DATA_DIR", value_name = "DIR", default_value = "leveret-data")]
    data_dir: PathBuf,
    /// Write all that is intact here: an empty directory, or one that does not exist yet
    #[arg(long, value_name = "NEW")]
    salvage: Option<PathBuf>,
}

pub(crate) fn run(Args { data_dir, salvage }: Args) -> anyhow::Result<()> {
    let _lock = machine::lock(&data_dir)?;
    let (dir, options) = (Dir::view(Arc::new(OsDisk), data_dir.clone()), Options::default());
    let report = match &salvage {
        Some(new) => {
            ensure!(
                !lies_in(new, &data_dir)?,
                "--salvage must name a directory outside {}",
                data_dir.display()
            );
            restore::fill(new, |new| Ok(check(&dir, Some(new), &options)?))?
        }
        None => check(&dir, None, &options)?,
    };
    write!(std::io::stdout(), "{report}")?;
    match salvage {
        Some(new) => eprintln!("Salvaged. Start it with: leveret serve --data-dir {}", new.display()),
        None => ensure!(
            report.damage.is_empty(),
            "{} is damaged: restore a backup, or add --salvage NEW to copy what is intact",
            data_dir.display()
        ),
    }
    Ok(())
}

/// `path` need not exist.
fn lies_in(path: &Path, dir: &Path) -> std::io::Result<bool> {
    let (path, dir) = (std::path::absolute(path)?, dir.canonicalize()?);
    Ok(path
        .ancestors()
        .find_map(|known| known.canonicalize().ok())
        .is_some_and(|known| known.starts_with(dir)))
}
