//! The `leveret` binary, tested from outside. Every test starts a broker of its own on loopback.

mod harness;

mod backup;
mod bad_input;
mod capacity;
mod check;
mod cli;
mod configuration;
mod dead_letters;
mod delay;
mod durability;
mod fuzz;
mod independent_client;
mod isolation;
mod keys;
mod management;
mod pressure;
mod protocol;
mod refusals;
mod retries;
mod running;
mod streams;
mod tls;
