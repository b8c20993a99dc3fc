//! The catalog, routing and the interface that every front end uses.
