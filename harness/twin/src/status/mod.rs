//! A look into a running twin: what each part waits for, and its registers.

mod last_headers;
mod register_table;
mod registers;
mod snapshot;
mod survey;
mod text;
mod waits_for;

pub use last_headers::LastHeaders;
pub use register_table::register_table;
pub use registers::{UnknownRegister, show_registers};
pub use snapshot::Status;
