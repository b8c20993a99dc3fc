//! What the user supplies: values in arguments, passwords, and files.

use std::fs;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use serde_json::Value;

use crate::error::{Error, Result};

/// In place of a file or a password, this stands for standard input.
pub(crate) const STDIN: &str = "-";

pub(crate) type Pair = (String, Value);

/// JSON if it is that, so `5` is a number and `"5"` is text. Anything else is text too.
pub(crate) fn value(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

pub(crate) fn split_pair(text: &str) -> std::result::Result<(&str, &str), &'static str> {
    text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUE")
}

pub(crate) fn pair(text: &str) -> std::result::Result<Pair, &'static str> {
    split_pair(text).map(|(key, text)| (key.to_owned(), value(text)))
}

pub(crate) fn object(pairs: Vec<Pair>) -> Value {
    pairs.into_iter().collect()
}

pub(crate) fn password(given: &str, prompt: &str) -> Result<String> {
    if given != STDIN {
        return Ok(given.to_owned());
    }
    let line = if io::stdin().is_terminal() {
        rpassword::prompt_password(prompt)
    } else {
        io::stdin().lines().next().unwrap_or(Ok(String::new()))
    };
    let line = line.map_err(stdin_failed)?;
    if line.is_empty() { Err(Error::Usage("no password on standard input".to_owned())) } else { Ok(line) }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    if path != STDIN {
        return fs::read(path).map_err(|cause| Error::file(path, cause));
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map_err(stdin_failed)?;
    Ok(bytes)
}

fn stdin_failed(cause: io::Error) -> Error {
    Error::Local { name: "standard input".to_owned(), cause }
}
