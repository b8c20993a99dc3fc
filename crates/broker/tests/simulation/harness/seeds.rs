//! Runs a test once for each seed, and says which one failed.

struct Running(u64);

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("replay this failure with LEVERET_SEED={}", self.0);
        }
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect("a whole number"))
}

/// Returns whether at least `count` seeds ran, so that totals over them mean something.
pub(crate) fn for_each_seed(count: u64, mut test: impl FnMut(u64)) -> bool {
    let seeds =
        setting("LEVERET_SEED").map_or(0..setting("LEVERET_SEEDS").unwrap_or(count), |seed| seed..seed + 1);
    for seed in seeds.clone() {
        let _running = Running(seed);
        test(seed);
    }
    seeds.end - seeds.start >= count
}
