//! Trap 128, by which the switch tells its manager that a link has gone up or down.

use hfi1_time::{Alarm, Span, SwitchTimer};
use hfi1_wire::Lid;
use hfi1_wire::attributes::PortInfo;
use hfi1_wire::mad::{Envelope, MadHeader, OPA_VERSION, class, method};

use crate::site::Site;

const NOTICE: u16 = 0x02;
/// A generic, urgent notice from a switch, and its number.
const LINK_STATE_CHANGE: [u8; 6] = [0x81, 0, 0, 2, 0, 128];
/// An M_Key and a notice.
const BODY_BYTES: usize = 8 + 96;
/// Assumed: the trap is repeated so often, and then left to the manager's next sweep.
const MAX_SENDINGS: u8 = 64;
/// Assumed: the wait for a repress is the subnet timeout, within these powers of two of 4.096 µs.
const TIMEOUTS: (u8, u8) = (12, 20);

/// Whether a trap with this `body` is one of ours.
pub(crate) fn is_link_change(body: &[u8]) -> bool {
    body.get(8..).is_some_and(|notice| notice.starts_with(&LINK_STATE_CHANGE))
}

pub(crate) struct Trap {
    transaction: u64,
    sendings_left: u8,
    alarm: Alarm<SwitchTimer>,
}

impl Default for Trap {
    fn default() -> Self {
        Self { transaction: 0, sendings_left: 0, alarm: Alarm::new(SwitchTimer::Trap) }
    }
}

impl Trap {
    pub(crate) fn raise(&mut self, site: &mut Site) {
        self.transaction += 1;
        self.sendings_left = MAX_SENDINGS;
        let now = site.now();
        self.alarm.set(&mut site.clock(), now);
    }

    pub(crate) fn repress(&mut self, header: MadHeader) {
        if header.transaction == self.transaction {
            self.alarm.cancel();
        }
    }

    /// The datagram, if it is due and port 0 with this `info` has a manager.
    pub(crate) fn wake(
        &mut self,
        site: &mut Site,
        info: &PortInfo,
    ) -> Option<(Envelope, MadHeader, [u8; BODY_BYTES])> {
        let mut clock = site.clock();
        if !self.alarm.expire(&mut clock) || info.sm_lid == 0 {
            return None;
        }
        self.sendings_left = self.sendings_left.checked_sub(1)?;
        let due =
            clock.now() + Span::nanos(4096 << (info.subnet_timeout & 0x1f).clamp(TIMEOUTS.0, TIMEOUTS.1));
        self.alarm.set(&mut clock, due);

        let envelope =
            Envelope { slid: Lid(info.lid.get()), dlid: Lid(info.sm_lid.get()), ..Envelope::DIRECTED };
        let header = MadHeader {
            base_version: OPA_VERSION,
            class: class::SUBNET,
            class_version: OPA_VERSION,
            method: method::TRAP,
            status: 0,
            hops: [0; 2],
            transaction: self.transaction,
            attribute: NOTICE,
            modifier: 0,
        };
        let mut body = [0; BODY_BYTES];
        let (key, notice) = body.split_at_mut(8);
        key.copy_from_slice(&info.m_key.to_bytes());
        notice[..6].copy_from_slice(&LINK_STATE_CHANGE);
        // The issuer, and the switch whose link it is.
        for offset in [8, 32] {
            notice[offset..][..4].copy_from_slice(&info.lid.to_bytes());
        }
        Some((envelope, header, body))
    }
}
