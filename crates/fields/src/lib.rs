//! Field tables and message properties, read in place.
