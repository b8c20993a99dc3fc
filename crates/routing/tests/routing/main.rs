//! The router, tested through its public interface.

mod cases;
mod model;
mod scale;

use leveret_fields::Table;
use leveret_routing::Router;

/// Sorted, but with any repeats left in.
fn route(router: &Router<u32>, key: &str, headers: Table<'_>) -> Vec<u32> {
    let mut out = Vec::new();
    router.route(key.as_bytes(), headers, &mut out);
    out.sort_unstable();
    out
}
