//! `leveret backup`: downloads a running broker's archive, and verifies it on the way.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use leveret_cli::{ApiPath, Connection, Download};
use leveret_log::archive::ArchiveError;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write it, or - for standard output. An earlier backup is replaced only by a whole one
    file: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

pub(crate) fn run(Args { file, connection }: Args) -> anyhow::Result<()> {
    if file == Path::new("-") {
        ensure!(!io::stdout().is_terminal(), "a backup is not text: name a file, or redirect the output");
        return download(&connection, io::stdout().lock()).map(drop);
    }
    // A rename would replace a device or a pipe instead of writing to it.
    ensure!(file.is_file() || !file.exists(), "{} is no regular file; - writes to a pipe", file.display());
    let cannot_write = || format!("cannot write {}", file.display());
    let path = std::path::absolute(&file).with_context(cannot_write)?;
    let dir = path.parent().with_context(cannot_write)?;
    let draft = tempfile::Builder::new().prefix("leveret-backup-").suffix(".partial").tempfile_in(dir);
    let draft = draft.with_context(cannot_write)?;
    let bytes = download(&connection, draft.as_file())?;
    let publish = || {
        draft.as_file().sync_all()?;
        draft.persist(&path)?;
        File::open(dir)?.sync_all()
    };
    publish().with_context(cannot_write)?;
    eprintln!("Wrote {} to {}", HumanBytes(bytes), file.display());
    Ok(())
}

/// Returns the archive's size.
fn download(connection: &Connection, out: impl Write) -> anyhow::Result<u64> {
    let Download { total_bytes, body } = connection.client()?.stream(&ApiPath::new(&["backup"]))?;
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    let bar = total_bytes.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style);
    let mut tee = Tee { input: bar.wrap_read(body), out, written: Ok(()) };
    let verified = leveret_broker::verify_backup(&mut tee);
    bar.finish_and_clear();
    tee.written.and_then(|()| tee.out.flush()).context("cannot write the backup")?;
    match verified {
        Ok(()) => Ok(bar.position()),
        Err(error @ (ArchiveError::Stream(_) | ArchiveError::Truncated(_))) => {
            Err(error).context("the download broke off, and the broker's log may say why")
        }
        Err(error) => Err(error).context("the download is no usable backup"),
    }
}

/// Writes what is read through it. It ends early if that fails.
struct Tee<R, W> {
    input: R,
    out: W,
    written: io::Result<()>,
}

impl<R: Read, W: Write> Read for Tee<R, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.input.read(buffer)?;
        self.written = self.out.write_all(&buffer[..len]);
        Ok(if self.written.is_ok() { len } else { 0 })
    }
}
