//! A Raft group that commits batches to a log.
