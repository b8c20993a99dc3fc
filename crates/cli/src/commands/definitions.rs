//! `leveret export` and `leveret import`.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use ureq::http::Method;

use crate::error::{Error, Result};
use crate::input;
use crate::output::print;
use crate::path::ApiPath;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Export {
    /// Where to write them [default: standard output]
    file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Import {
    /// An export of Leveret or RabbitMQ, or `-` for standard input.
    file: PathBuf,
}

fn path(session: &Session) -> ApiPath {
    session.narrowed(ApiPath::new(&["definitions"]).about("the broker".to_owned()))
}

pub(super) fn export(args: Export, session: &Session) -> Result {
    let path = path(session);
    let definitions = format!("{:#}\n", session.client.get(&path)?);
    let Some(name) = args.file.filter(|name| name != "-") else { return print(definitions) };
    // Only for its owner: it holds the hashes of passwords.
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&name);
    file.and_then(|mut file| file.write_all(definitions.as_bytes()))
        .map_err(|cause| Error::file(&name, cause))?;
    session.report("Exported the definitions of", &path)
}

pub(super) fn import(args: Import, session: &Session) -> Result {
    let path = path(session);
    // The broker judges the file, so that positions in its errors are those of the user's own bytes.
    session.client.send(Method::POST, &path, Some(&input::read(&args.file)?))?;
    session.report("Imported the definitions into", &path)
}
