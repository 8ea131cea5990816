//! A small driver, for experiments without a guest.
