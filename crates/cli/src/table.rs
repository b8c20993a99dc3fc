//! The API's JSON as aligned text: many objects as a table, or one as a record.

use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::output::escape;

#[derive(Clone, Copy)]
pub(crate) struct Column<'a> {
    heading: &'a str,
    /// Dots lead into nested objects, as in the API's `columns` parameter.
    pub(crate) field: &'a str,
    format: fn(&Value) -> String,
}

pub(crate) const fn column<'a>(heading: &'a str, field: &'a str) -> Column<'a> {
    Column { heading, field, format: text }
}

/// A column headed by the name of its field.
pub(crate) const fn field(name: &str) -> Column<'_> {
    column(name, name)
}

impl Column<'_> {
    pub(crate) const fn shown_as(self, format: fn(&Value) -> String) -> Self {
        Self { format, ..self }
    }

    fn value<'v>(&self, object: &'v Value) -> &'v Value {
        self.field.split('.').fold(object, |value, key| &value[key])
    }

    fn cell(&self, object: &Value) -> String {
        let value = self.value(object);
        if value.is_null() { String::new() } else { escape(&(self.format)(value)) }
    }
}

pub(crate) fn text(value: &Value) -> String {
    let nested = |value: &Value| match value {
        Value::String(text) if !text.is_empty() => text.clone(),
        other => other.to_string(),
    };
    match value {
        Value::Null => String::new(),
        Value::Bool(flag) => if *flag { "yes" } else { "no" }.to_owned(),
        Value::Array(items) => items.iter().map(nested).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| format!("{key}={}", nested(value)))
            .collect::<Vec<_>>()
            .join(", "),
        other => nested(other),
    }
}

/// For free text, where an empty string needs no quotes to be seen.
pub(crate) fn prose(value: &Value) -> String {
    value.as_str().map_or_else(|| text(value), str::to_owned)
}

pub(crate) fn bytes(value: &Value) -> String {
    scaled(value, "B", &[(1024.0, "KiB"), (1024.0, "MiB"), (1024.0, "GiB"), (1024.0, "TiB")])
}

pub(crate) fn millis(value: &Value) -> String {
    scaled(value, "ms", &[(1000.0, "s"), (60.0, "min"), (60.0, "h"), (24.0, "days")])
}

pub(crate) fn rate(value: &Value) -> String {
    value.as_f64().map_or_else(|| text(value), |rate| format!("{rate:.1}"))
}

/// Each of the `larger` units comes with how many of the one before it holds.
fn scaled(value: &Value, unit: &str, larger: &[(f64, &str)]) -> String {
    let Some(mut amount) = value.as_f64() else { return text(value) };
    let mut shown = format!("{amount} {unit}");
    for (factor, unit) in larger {
        if amount < *factor {
            break;
        }
        amount /= factor;
        shown = format!("{amount:.1} {unit}");
    }
    shown
}

/// A heading, and a line for each object. Columns of numbers are aligned to the right.
pub(crate) fn table(columns: &[Column], objects: &[Value]) -> String {
    let mut rows = vec![columns.iter().map(|column| column.heading.to_uppercase()).collect()];
    rows.extend(objects.iter().map(|object| columns.iter().map(|column| column.cell(object)).collect()));
    let is_numeric = |column: &Column| {
        objects.iter().map(|object| column.value(object)).all(|value| value.is_number() || value.is_null())
    };
    align(&rows, &columns.iter().map(is_numeric).collect::<Vec<_>>())
}

/// A line for each column that has something to show.
pub(crate) fn record(columns: &[Column], object: &Value) -> String {
    let rows = columns.iter().map(|column| vec![column.heading.to_owned(), column.cell(object)]);
    align(&rows.filter(|row| !row[1].is_empty()).collect::<Vec<_>>(), &[false, false])
}

/// The elements of an array. Anything else has none.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn align(rows: &[Vec<String>], to_the_right: &[bool]) -> String {
    let widest = |index: usize| rows.iter().map(|row| row[index].width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..to_the_right.len()).map(widest).collect();
    let mut lines = String::new();
    for row in rows {
        let mut line = String::new();
        for ((cell, width), right) in row.iter().zip(&widths).zip(to_the_right) {
            let padding = " ".repeat(width - cell.width());
            line.extend(if *right { [&padding, cell, "  "] } else { [cell, &padding, "  "] });
        }
        lines.extend([line.trim_end(), "\n"]);
    }
    lines
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn wide_characters_and_numbers_line_up() {
        let columns = [field("name"), column("size", "body.bytes").shown_as(bytes), field("arguments")];
        let objects = [
            json!({"name": "注文", "body": {"bytes": 1536}, "arguments": {"a": 1, "b": ""}}),
            json!({"name": "a\n\u{1b}", "body": {"bytes": 7}}),
        ];
        let expected =
            [r#"NAME          SIZE  ARGUMENTS"#, r#"注文       1.5 KiB  a=1, b="""#, r#"a\n\u{1b}      7 B"#];
        assert_eq!(table(&columns, &objects).lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_record_leaves_out_what_is_absent() {
        let columns = [field("durable"), field("policy"), field("tags"), field("age").shown_as(millis)];
        let object = json!({"durable": true, "policy": null, "tags": [], "age": 90_000});
        assert_eq!(record(&columns, &object), "durable  yes\nage      1.5 min\n");
    }
}
