//! `leveret bench`: a load generator for any AMQP 0-9-1 broker.
//!
//! It knows nothing of Leveret's insides and treats every broker alike. One thread does all the work, so
//! that on two cores the broker has the other, and every delivery is checked as it is counted.

mod api;
mod args;
mod catalog;
mod check;
mod command;
mod flow;
mod process;
mod progress;
mod report;
mod scenario;
mod statistics;
mod stopwatch;
mod tls_files;
mod trial;
mod workload;

pub use args::Args;
pub use command::run;
