//! Segments, packs and checkpoints behind a disk trait.
