//! The scripts inside the binary.

macro_rules! shipped {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!("../scripts/", $name, ".rhai"))),)*] };
}

/// Names and texts, from sending to receiving to the fabric, and then what goes wrong.
pub(crate) const SHIPPED: &[(&str, &str)] = shipped![
    "first-packet",
    "credit-exhaustion",
    "credit-threshold",
    "credit-counter-wrap",
    "credit-interrupt",
    "send-check-halt",
    "pio-overflow",
    "sdma-ring-wrap",
    "sdma-wrong-generation",
    "sdma-ahg",
    "sdma-interrupts",
    "header-queue-drop",
    "header-queue-hold",
    "eager-ring-full",
    "expected-receive",
    "tid-flow-errors",
    "rsm-spread",
    "interrupt-coalescing",
    "static-rate",
    "vl-arbitration",
    "vl-isolation",
    "slow-receiver",
    "link-bounce",
    "fat-tree",
    "fault-wire",
    "fault-order",
    "fault-credits",
    "fault-engines",
    "fault-errors",
    "fault-cable",
    "lane-loss",
    "fault-probe",
    "fault-triggers",
    "checker",
];
