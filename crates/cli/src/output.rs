//! Writing to a terminal or a pipe.

use std::io::{self, ErrorKind, Write};

use crate::error::{Error, Result};

/// Keeps text on one line, and from steering the terminal or turning its neighbours around.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Returns whether anybody still reads: `head` closing the pipe is no error.
pub(crate) fn print_while_read(bytes: &[u8]) -> Result<bool> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(cause) => Err(Error::Local { name: "standard output".to_owned(), cause }),
    }
}

pub(crate) fn print(text: impl AsRef<[u8]>) -> Result {
    print_while_read(text.as_ref()).map(drop)
}

/// A remark on standard error. It is not worth failing for.
pub(crate) fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
