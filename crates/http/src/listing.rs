//! Filters, sorts and pages lists, and picks columns, as the query asks.
//!
//! Rows are cheap handles. As long as the order is by name, only the rows of the page are ever described.

use std::cmp::Ordering;
use std::collections::HashMap;

use axum::http::StatusCode;
use leveret_broker::Pattern;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::call::Call;
use crate::failure::{Failure, Reply, json, json_bytes};

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 500;
const ROWS_AT_ONCE: usize = 1024;

/// The value at a path such as `message_stats.ack`, without parsing the rest.
fn dig<'a>(item: &'a str, path: &str) -> Option<&'a str> {
    path.split('.').try_fold(item, |object, key| {
        Some(serde_json::from_str::<HashMap<&str, &RawValue>>(object).ok()?.get(key)?.get())
    })
}

/// Copies the value at a path, with the objects around it.
fn pick(from: &Value, path: &str, into: &mut Map<String, Value>) {
    match path.split_once('.') {
        None => into.extend(from.get(path).map(|value| (path.to_owned(), value.clone()))),
        Some((key, rest)) => {
            if let Some(inner) = from.get(key)
                && let Value::Object(into) = into.entry(key).or_insert_with(|| Map::new().into())
            {
                pick(inner, rest, into);
            }
        }
    }
}

/// What is missing comes first, then numbers, then the rest by their text.
#[derive(PartialEq, PartialOrd)]
pub(crate) enum SortKey {
    Missing,
    Number(f64),
    Text(String),
}

/// How the rows of one list become its items.
pub(crate) trait Rows {
    type Row: Clone;
    type Item: Serialize;

    /// The vhost, if there is one, and the name.
    fn names(row: &Self::Row) -> (&str, &str);

    /// May leave out rows that are gone.
    fn describe(&self, rows: &[Self::Row]) -> Vec<Self::Item>;

    fn sort_key(&self, row: &Self::Row, field: &str) -> SortKey {
        self.described_key(row, field)
    }

    fn described_key(&self, row: &Self::Row, field: &str) -> SortKey {
        let item = self.describe(std::slice::from_ref(row)).pop();
        let item = serde_json::to_string(&item).expect("plain data serialises");
        match dig(&item, field) {
            None | Some("null") => SortKey::Missing,
            Some(text) => text.parse().map_or_else(|_| SortKey::Text(text.to_owned()), SortKey::Number),
        }
    }
}

/// An item that needs no further describing.
pub(crate) trait Listed: Clone + Serialize {
    fn names(&self) -> (&str, &str);
}

struct Ready<T>(std::marker::PhantomData<T>);

impl<T: Listed> Rows for Ready<T> {
    type Row = T;
    type Item = T;

    fn names(row: &T) -> (&str, &str) {
        row.names()
    }

    fn describe(&self, rows: &[T]) -> Vec<T> {
        rows.to_vec()
    }
}

/// Leaves those of `rows` that sort into `range`, in order. Equal ones keep their order.
fn keep_sorted<T>(rows: &mut Vec<T>, range: std::ops::Range<usize>, order: impl Fn(&T, &T) -> Ordering) {
    let mut indexes: Vec<_> = (0..rows.len()).collect();
    let order = |&a: &usize, &b: &usize| order(&rows[a], &rows[b]).then(a.cmp(&b));
    if range.end < indexes.len() {
        indexes.select_nth_unstable_by(range.end, order);
        indexes.truncate(range.end);
    }
    if (1..indexes.len()).contains(&range.start) {
        indexes.select_nth_unstable_by(range.start, order);
        indexes.drain(..range.start);
    }
    indexes.sort_unstable_by(order);
    let mut all: Vec<_> = rows.drain(..).map(Some).collect();
    rows.extend(indexes.into_iter().filter_map(|index| all[index].take()));
}

impl Call {
    /// One item, with the columns that were asked for.
    pub(crate) fn show(&self, item: &impl Serialize) -> Reply {
        Ok(self.columns(item).map_or_else(|| json(item), |columns| json(&columns)))
    }

    fn columns(&self, item: &impl Serialize) -> Option<Map<String, Value>> {
        let (paths, mut columns) = (self.query.text("columns")?, Map::new());
        let item = serde_json::to_string(item).expect("plain data serialises");
        let members: HashMap<&str, &RawValue> = serde_json::from_str(&item).ok()?;
        for path in paths.split(',') {
            let key = path.split('.').next().unwrap_or(path);
            let member = members.get(key).and_then(|member| serde_json::from_str(member.get()).ok());
            pick(&Map::from_iter(member.map(|member| (key.to_owned(), member))).into(), path, &mut columns);
        }
        Some(columns)
    }

    pub(crate) fn list<T: Listed>(&self, items: Vec<T>) -> Reply {
        self.list_rows(&Ready(std::marker::PhantomData), items)
    }

    pub(crate) fn list_rows<R: Rows>(&self, source: &R, mut rows: Vec<R::Row>) -> Reply {
        let total_count = rows.len();
        self.filter::<R>(&mut rows)?;
        let (filtered_count, page) = (rows.len(), self.page(rows.len())?);
        let range = page.map_or(0..rows.len(), |(page, size)| (page - 1) * size..page * size);
        let rows = self.sort(source, rows, range)?;

        let mut body = Vec::new();
        if let Some((page, page_size)) = page {
            let (item_count, page_count) = (rows.len(), filtered_count.div_ceil(page_size));
            body = format!(
                "{{\"filtered_count\":{filtered_count},\"item_count\":{item_count},\"page\":{page},\
                 \"page_count\":{page_count},\"page_size\":{page_size},\"total_count\":{total_count},\"items\":"
            )
            .into();
        }
        body.push(b'[');
        for item in rows.chunks(ROWS_AT_ONCE).flat_map(|rows| source.describe(rows)) {
            let written = match self.columns(&item) {
                Some(columns) => serde_json::to_writer(&mut body, &columns),
                None => serde_json::to_writer(&mut body, &item),
            };
            written.expect("plain data serialises");
            body.push(b',');
        }
        body.pop_if(|last| *last == b',');
        body.extend(if page.is_some() { &b"]}"[..] } else { b"]" });
        Ok(json_bytes(body))
    }

    /// As in RabbitMQ, neither kind of filter minds the case of letters.
    fn filter<R: Rows>(&self, rows: &mut Vec<R::Row>) -> Result<(), Failure> {
        if let Some(name) = self.query.text("name") {
            let pattern = Pattern::filter(name, self.query.flag("use_regex")?)?;
            rows.retain(|row| pattern.matches(R::names(row).1.as_bytes()));
        }
        Ok(())
    }

    /// The page's number and size, if one was asked for.
    fn page(&self, count: usize) -> Result<Option<(usize, usize)>, Failure> {
        let Some(page) = self.query.parse::<usize>("page")? else { return Ok(None) };
        let size = self.query.parse("page_size")?.unwrap_or(DEFAULT_PAGE_SIZE);
        let refuse = |error, reason: String| Err(Failure::new(StatusCode::BAD_REQUEST, error, reason));
        if page == 0 || !(1..=MAX_PAGE_SIZE).contains(&size) {
            let reason = format!("pages count from 1, and have 1 to {MAX_PAGE_SIZE} items");
            return refuse("invalid_pagination_parameters", reason);
        }
        if page > count.div_ceil(size).max(1) {
            return refuse(
                "bad_request",
                format!("page_out_of_range: {count} items have no page {page} of size {size}"),
            );
        }
        Ok(Some((page, size)))
    }

    fn sort<R: Rows>(
        &self,
        source: &R,
        mut rows: Vec<R::Row>,
        range: std::ops::Range<usize>,
    ) -> Result<Vec<R::Row>, Failure> {
        let reverse = self.query.flag("sort_reverse")?;
        let directed = |order: Ordering| if reverse { order.reverse() } else { order };
        let by_names = |a: &R::Row, b: &R::Row| R::names(a).cmp(&R::names(b));
        match self.query.text("sort") {
            None | Some("vhost") => keep_sorted(&mut rows, range, |a, b| directed(by_names(a, b))),
            Some("name") => keep_sorted(&mut rows, range, |a, b| {
                directed(R::names(a).1.cmp(R::names(b).1).then_with(|| by_names(a, b)))
            }),
            Some(field) => {
                let mut keyed = rows.into_iter().map(|row| (source.sort_key(&row, field), row)).collect();
                keep_sorted(&mut keyed, range, |(x, a), (y, b)| {
                    directed(x.partial_cmp(y).expect("JSON has no NaN").then_with(|| by_names(a, b)))
                });
                rows = keyed.into_iter().map(|(_, row)| row).collect();
            }
        }
        Ok(rows)
    }
}
