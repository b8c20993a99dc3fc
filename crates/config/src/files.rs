//! Finds the files, in order, and turns them into entries.

use std::fs;
use std::path::{Path, PathBuf};

use glob::Pattern;

use crate::entry::{Entry, Remark, Source};
use crate::syntax::{self, Statement};

#[derive(Default)]
pub(crate) struct Files {
    pub(crate) entries: Vec<Entry>,
    pub(crate) errors: Vec<Remark>,
    /// The files that are being read, each included by the one before.
    open: Vec<PathBuf>,
}

impl Files {
    /// A directory stands for its `*.conf` files, in the order of their names.
    pub(crate) fn read(&mut self, path: &Path) {
        let whole = Source::File { path: path.to_owned(), line: 0 };
        if path.is_dir() {
            return self.include(path, "*.conf", &whole);
        }
        let text = match read_text(path) {
            Ok(text) => text,
            Err(error) => return self.errors.push(whole.remark(format!("cannot read it: {error}"))),
        };
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.open.contains(&identity) {
            return self.errors.push(whole.remark("it includes itself"));
        }
        self.open.push(identity);
        for (line, statement) in syntax::parse(&text) {
            let source = Source::File { path: path.to_owned(), line };
            match statement {
                Ok(Statement::Set { key, value }) => {
                    self.entries.push(Entry { key: key.to_owned(), value: value.to_owned(), source })
                }
                Ok(Statement::Include { pattern }) => {
                    self.include(path.parent().unwrap_or(path), pattern, &source)
                }
                Err(mistake) => self.errors.push(source.remark(mistake)),
            }
        }
        self.open.pop();
    }

    fn include(&mut self, dir: &Path, pattern: &str, source: &Source) {
        if Pattern::escape(pattern) == pattern {
            return self.read(&dir.join(pattern));
        }
        let pattern = Path::new(&Pattern::escape(&dir.to_string_lossy())).join(pattern);
        // Editors keep their copies in hidden files.
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        match glob::glob_with(&pattern.to_string_lossy(), options) {
            Ok(paths) => paths.for_each(|path| match path {
                Ok(path) if path.is_dir() => {}
                Ok(path) => self.read(&path),
                Err(error) => self.errors.push(source.remark(error)),
            }),
            Err(error) => self.errors.push(source.remark(error)),
        }
    }
}

/// Without a byte order mark, and with `\n` for every end of a line.
pub(crate) fn read_text(path: &Path) -> std::io::Result<String> {
    let text = fs::read_to_string(path)?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}
