//! The states of the HFIs' ports, as the guest's driver shows them.

use std::fmt;

use crate::run::PortGoal;

// The kernel's `enum ib_port_state`.
const IB_PORT_INIT: u8 = 2;
const IB_PORT_ACTIVE: u8 = 4;

/// One HFI's port.
pub(super) struct PortState {
    device: String,
    /// The logical state as a value of `enum ib_port_state`.
    number: u8,
    logical: String,
    physical: String,
}

impl PortState {
    /// Reads a line of `port-states.sh`, in which each state has the form `NUMBER: NAME`.
    pub(super) fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split('\t');
        let device = fields.next()?.to_owned();
        let (number, logical) = fields.next()?.split_once(": ")?;
        let (_, physical) = fields.next()?.split_once(": ")?;
        Some(Self {
            device,
            number: number.parse().ok()?,
            logical: logical.to_owned(),
            physical: physical.to_owned(),
        })
    }

    pub(super) fn has_reached(&self, goal: PortGoal) -> bool {
        let least = match goal {
            PortGoal::Init => IB_PORT_INIT,
            PortGoal::Active => IB_PORT_ACTIVE,
        };
        self.number >= least
    }
}

impl fmt::Display for PortState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is {} ({})", self.device, self.logical, self.physical)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_reaches_init_before_active() {
        let reached = |logical| {
            let port = PortState::parse(&format!("hfi1_0\t{logical}\t5: LinkUp")).unwrap();
            [PortGoal::Init, PortGoal::Active].map(|goal| port.has_reached(goal))
        };
        assert_eq!(reached("1: DOWN"), [false, false]);
        assert_eq!(reached("3: ARMED"), [true, false]);
        assert_eq!(reached("4: ACTIVE"), [true, true]);
    }

    #[test]
    fn a_port_is_described_by_both_its_states() {
        let port = PortState::parse("hfi1_1\t1: DOWN\t7: Phy Test").unwrap();
        assert_eq!(port.to_string(), "hfi1_1 is DOWN (Phy Test)");
    }
}
