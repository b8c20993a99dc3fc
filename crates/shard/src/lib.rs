//! The state machines of many queues.
