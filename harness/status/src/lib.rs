//! A look into a running twin: what each part waits for, its registers, and the socket on which to ask.

pub mod control;
pub mod hatch;
mod last_headers;
mod register_table;
mod registers;
mod status;
mod survey;
mod text;

pub use last_headers::LastHeaders;
pub use register_table::register_table;
pub use registers::{UnknownRegister, show_registers};
pub use status::Status;
