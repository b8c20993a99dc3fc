//! The whole broker, Raft included, on a simulated disk and clock, with every thread's work done step by step.
//!
//! A failing test prints its seed. `LEVERET_SEED=n` runs that seed alone, and `LEVERET_SEEDS=n` runs `n` seeds.

mod backups;
mod catalog;
mod crashes;
mod damage;
mod disk_faults;
mod harness;
mod model;
mod rules;
mod salvage;
mod space;
mod taps;
mod timing;
