//! Model time, the event queue that runs on it, and the timing profile that holds every delay.
#![forbid(unsafe_code)]

mod agenda;
mod alarm;
mod setting;
mod time;
mod timetable;
mod timing;

pub use agenda::{Agenda, Clock, Timer};
pub use alarm::{Alarm, DelayLine};
pub use setting::{Basis, Quantity, Setting, Settings, Unit};
pub use time::{Rate, Span, Time};
pub use timing::Timing;
