//! `leveret restore`: unpacks a backup into a new data directory.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use leveret_log::disk::{Dir, OsDisk};

use crate::machine;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What `leveret backup` wrote, or - for standard input
    file: PathBuf,
    /// Where to put it: an empty directory, or one that does not exist yet
    #[arg(long, env = "LEVERET_DATA_DIR", value_name = "DIR", default_value = "leveret-data")]
    data_dir: PathBuf,
}

pub(crate) fn run(Args { file, data_dir }: Args) -> anyhow::Result<()> {
    let archive: Box<dyn Read> = if file == Path::new("-") {
        Box::new(io::stdin().lock())
    } else {
        Box::new(File::open(&file).with_context(|| format!("cannot open {}", file.display()))?)
    };
    fill(&data_dir, |dir| Ok(leveret_broker::restore(archive, dir)?))
        .with_context(|| format!("cannot restore {}", file.display()))?;
    eprintln!("Restored. Start it with: leveret serve --data-dir {}", data_dir.display());
    Ok(())
}

/// Gives `write` the directory to itself. One that is created for it goes again if it fails.
pub(crate) fn fill<T>(path: &Path, write: impl FnOnce(Dir) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let is_new = !path.exists();
    let dir = Dir::create(Arc::new(OsDisk), std::path::absolute(path)?)?;
    let _lock = machine::lock(path)?;
    // Only an empty directory can be removed like this.
    write(dir).inspect_err(|_| _ = is_new.then(|| std::fs::remove_dir(path)))
}
