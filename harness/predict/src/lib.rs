//! Predictions of latency and bandwidth.
