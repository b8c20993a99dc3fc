//! The grammar of `rabbitmq.conf`, as RabbitMQ's reader, cuttlefish, applies it.

/// A no-break space comes with lines that are copied from a web page.
const BLANKS: [char; 3] = [' ', '\t', '\u{a0}'];

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Statement<'a> {
    Set { key: &'a str, value: &'a str },
    Include { pattern: &'a str },
}

/// Each statement with its line. Lines must end in `\n` alone.
pub(crate) fn parse(text: &str) -> Vec<(usize, Result<Statement<'_>, &'static str>)> {
    let (mut statements, mut rest, mut line) = (Vec::new(), text, 1);
    while !rest.is_empty() {
        let start = rest.trim_start_matches(BLANKS);
        let mut end = start;
        if !code_of_line(start).is_empty() {
            statements.push((line, statement(&mut end)));
        }
        let next = end.split_once('\n').map_or("", |(_, next)| next);
        line += rest[..rest.len() - next.len()].matches('\n').count();
        rest = next;
    }
    statements
}

/// The first line, without its comment. A `#` starts one even in the middle of a word.
fn code_of_line(text: &str) -> &str {
    text[..text.find(['#', '\n']).unwrap_or(text.len())].trim_matches(BLANKS)
}

/// Leaves `text` on the statement's last line.
fn statement<'a>(text: &mut &'a str) -> Result<Statement<'a>, &'static str> {
    let code = code_of_line(text);
    let Some((key, _)) = code.split_once('=') else {
        return match code.split_once(BLANKS) {
            Some(("include", pattern)) => Ok(Statement::Include { pattern: pattern.trim_matches(BLANKS) }),
            _ => Err("expected `key = value`"),
        };
    };
    *text = text[key.len() + 1..].trim_start_matches(BLANKS);
    let (key, value) = (key.trim_end_matches(BLANKS), value(text)?);
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    if !key.replace("\\.", "_").split('.').all(is_word) {
        return Err("a key is words of ASCII letters, digits, `_` and `-`, joined by dots");
    }
    Ok(Statement::Set { key, value })
}

/// Only single quotes quote, and there are no escapes. A quote that is never closed is an ordinary character.
fn value<'a>(text: &mut &'a str) -> Result<&'a str, &'static str> {
    let between = |quote| text.strip_prefix(quote)?.split_once(quote);
    let long = between("'''").map(|(value, rest)| (value.trim_matches('\n'), rest));
    let Some((value, rest)) = long.or_else(|| between("'")) else {
        return Some(code_of_line(text)).filter(|value| !value.is_empty()).ok_or("the value is missing");
    };
    *text = rest;
    if code_of_line(rest).is_empty() { Ok(value) } else { Err("there is text after the closing quote") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_end_where_they_do_for_rabbitmq() {
        let cases = [
            ("a = b # c", Some("b")),
            ("a = b#c", Some("b")),
            ("a=b=c", Some("b=c")),
            (" \ta\t=\tx y \t", Some("x y")),
            ("a\u{a0}=\u{a0}b", Some("b")),
            ("a = 'b#c' # d", Some("b#c")),
            ("a = ' x '", Some(" x ")),
            ("a = ''", Some("")),
            ("a = \"b c\"", Some("\"b c\"")),
            ("a = it's", Some("it's")),
            ("a = 'b", Some("'b")),
            ("a = 'x\ny'", Some("x\ny")),
            ("a = '''\nit's\ny\n'''", Some("it's\ny")),
            ("a = 'b' c", None),
            ("a =", None),
            ("a = # b", None),
            ("a # = b", None),
            ("a b = c", None),
            ("a..b = c", None),
            ("[a]", None),
        ];
        for (text, value) in cases {
            let parsed: Vec<_> = parse(text).into_iter().map(|(_, statement)| statement.ok()).collect();
            assert_eq!(parsed, [value.map(|value| Statement::Set { key: "a", value })], "{text}");
        }
    }

    #[test]
    fn lines_are_counted_through_comments_and_long_values() {
        let lines: Vec<_> =
            parse("# a\n\nb = 'c\nd'\nwrong\n  \ninclude e\n").iter().map(|it| it.0).collect();
        assert_eq!(lines, [3, 5, 7]);
    }
}
