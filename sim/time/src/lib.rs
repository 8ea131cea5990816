//! Model time, the event queue that runs on it, and the timing profile that holds every delay.
#![forbid(unsafe_code)]

mod alarm;
mod event_queue;
mod packet_timing;
mod scheduler;
mod setting;
mod time;
mod timer;
mod timing;

pub use alarm::{Alarm, DelayLine};
pub use packet_timing::PacketTiming;
pub use scheduler::{Clock, Scheduler};
pub use setting::{Basis, Quantity, RETIRED_KEYS, Setting, Settings, Unit};
pub use time::{Rate, Span, Time};
pub use timer::{
    ControllerTimer, LinkTimer, ManagerTimer, NodeTimer, PioTimer, ReceiveTimer, SdmaTimer, SwitchTimer,
    Timer, Wakeup,
};
pub use timing::Timing;
