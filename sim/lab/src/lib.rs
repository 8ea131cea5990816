//! A small driver of our own.
