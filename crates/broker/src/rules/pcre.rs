//! Rewrites a pattern in RabbitMQ's dialect, PCRE, where ours would refuse it or read it differently.

/// PCRE's classes cover ASCII only. Each works inside brackets too.
fn class(letter: char) -> Option<&'static str> {
    Some(match letter {
        'd' => "[0-9]",
        'D' => "[^0-9]",
        'w' => "[0-9A-Za-z_]",
        'W' => "[^0-9A-Za-z_]",
        's' => r"[\t-\r\x20]",
        'S' => r"[^\t-\r\x20]",
        'h' => r"[\t\x20]",
        'H' => r"[^\t\x20]",
        _ => return None,
    })
}

fn starts_with_class(text: &str) -> bool {
    text.starts_with("[:") || text.strip_prefix('\\').and_then(|rest| class(rest.chars().next()?)).is_some()
}

/// `rest` follows a `{`.
fn is_repetition(rest: &str) -> bool {
    let Some((counts, _)) = rest.split_once('}') else { return false };
    let (min, max) = counts.split_once(',').unwrap_or((counts, ""));
    !min.is_empty() && min.bytes().chain(max.bytes()).all(|byte| byte.is_ascii_digit())
}

fn push_literal(out: &mut String, character: char) {
    if character.is_ascii_punctuation() {
        out.push_str(&format!(r"\x{:02x}", u32::from(character)));
    } else {
        out.push(character);
    }
}

/// Moves `rest` on past the next `end`, and returns what that passed, with the `end`.
fn take_through<'a>(rest: &mut &'a str, end: &str) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(end).map_or(rest.len(), |index| index + end.len()));
    taken
}

pub(super) fn translate(mut rest: &str) -> String {
    let mut out = String::new();
    // Within brackets: whether the last item can start a range, or `None` before the first.
    let mut brackets: Option<Option<bool>> = None;
    while let Some(character) = rest.chars().next() {
        let is_class = starts_with_class(rest);
        rest = &rest[character.len_utf8()..];
        let mut starts_range = !is_class;
        match (character, brackets) {
            ('\\', _) => escape(&mut rest, &mut out),
            ('[', None) => {
                let negated = rest.strip_prefix('^').inspect(|after| rest = after).is_some();
                out.push_str(if negated { "[^" } else { "[" });
                brackets = Some(None);
                continue;
            }
            ('{', None) if is_repetition(rest) => out.extend(["{", take_through(&mut rest, "}")]),
            ('{' | '}' | ']', None) => push_literal(&mut out, character),
            (_, None) => out.push(character),
            (']', Some(Some(_))) => {
                out.push(']');
                brackets = None;
            }
            ('[', _) if is_class && rest.contains(":]") => out.extend(["[", take_through(&mut rest, ":]")]),
            ('-', Some(Some(true))) if !rest.starts_with(']') && !starts_with_class(rest) => {
                out.push('-');
                starts_range = false;
            }
            _ => {
                starts_range = !out.ends_with('-');
                push_literal(&mut out, character);
            }
        }
        brackets = brackets.map(|_| Some(starts_range));
    }
    out
}

/// `rest` follows a backslash.
fn escape(rest: &mut &str, out: &mut String) {
    let Some(letter) = rest.chars().next() else { return out.push('\\') };
    *rest = &rest[letter.len_utf8()..];
    match letter {
        'Q' => {
            let quoted = take_through(rest, r"\E");
            quoted
                .strip_suffix(r"\E")
                .unwrap_or(quoted)
                .chars()
                .for_each(|character| push_literal(out, character));
        }
        _ if let Some(class) = class(letter) => out.push_str(class),
        _ if letter.is_ascii_alphanumeric() => {
            out.extend(['\\', letter]);
            if "xpPgk".contains(letter) && rest.starts_with('{') {
                out.push_str(take_through(rest, "}"));
            }
        }
        _ => push_literal(out, letter),
    }
}

#[cfg(test)]
mod tests {
    use crate::Pattern;

    #[test]
    fn patterns_match_what_they_do_in_pcre() {
        let cases = [
            (r"^[\w-.]+$", "a-b.c", "a,b"),
            (r"^\Qa.b\E$", "a.b", "axb"),
            (r"^[^[]+$", "a]", "a["),
            (r"^[]a]$", "]", "b"),
            (r"^[\d-a]$", "-", "A"),
            (r"^[a-c-e]$", "-", "d"),
            (r"^[a-z&&]$", "&", "A"),
            (r"^[[:upper:]_]+$", "A_", "a"),
            (r"^a{,3}", "a{,3}", "aa"),
            (r"^a{2,}$", "aaa", "a"),
            (r"^{id}$", "{id}", "id"),
            (r"^a\hb", "a b", "a0b"),
            (r"\<a\>", "<a>", "a"),
            (r"^\w+$", "e", "é"),
            (r"^[^\W\d]\x{41}$", "aA", "1A"),
            (r"^(?!amq\.).*", "amqp", "amq.gen"),
            (r"(?i)^orders(?<!x)$", "ORDERS", "order"),
        ];
        for (source, matching, other) in cases {
            let pattern = Pattern::new(source).unwrap();
            assert_eq!(
                [matching, other].map(|name| pattern.matches(name.as_bytes())),
                [true, false],
                "{source}"
            );
        }
    }
}
