//! Binding indexes for each exchange type.
