//! The link unit on a bench. The tests play the driver, the chip's senders and the far end of the cable.

mod arbitration;
mod board;
mod checks;
mod controller;
mod frames;
mod receiving;
mod rig;
mod sending;
mod training;
