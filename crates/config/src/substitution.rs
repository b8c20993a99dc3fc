//! `$(NAME)` in a file's value is another key or else a variable, and `$(< PATH)` is the text of a file.

use std::path::Path;

use crate::entry::Entry;
use crate::files::read_text;
use crate::variables::Variables;

const MAX_DEPTH: usize = 8;

pub(crate) struct Scope<'a> {
    pub(crate) entries: &'a [Entry],
    pub(crate) variables: &'a Variables,
}

impl Scope<'_> {
    pub(crate) fn expand(&self, entry: &Entry) -> Result<String, String> {
        self.expand_at(entry, 0)
    }

    fn expand_at(&self, entry: &Entry, depth: usize) -> Result<String, String> {
        if depth > MAX_DEPTH {
            return Err("its `$(…)` leads in a circle".to_owned());
        }
        let (mut expanded, mut rest) = (String::new(), entry.value.as_str());
        while let Some((before, after)) = rest.split_once("$(")
            && let Some((name, after)) = after.split_once(')')
        {
            expanded += before;
            expanded += &self.look_up(name.trim(), entry, depth)?;
            rest = after;
        }
        Ok(expanded + rest)
    }

    fn look_up(&self, name: &str, user: &Entry, depth: usize) -> Result<String, String> {
        // What looks like a name may be a part of a password.
        let shown = if ["pass", "secret"].iter().any(|word| user.key.contains(word)) { "…" } else { name };
        if let Some(path) = name.strip_prefix('<') {
            let text = read_text(Path::new(path.trim()));
            return text.map(|text| text.trim().to_owned()).map_err(|error| format!("`$({shown})`: {error}"));
        }
        match self.entries.iter().rfind(|entry| entry.key == name) {
            Some(entry) => self.expand_at(entry, depth + 1),
            None => match self.variables.get(name) {
                Some(value) => Ok(value.to_owned()),
                None => Err(format!("`$({shown})` is neither a key nor a variable that is set")),
            },
        }
    }
}
