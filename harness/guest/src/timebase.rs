//! What a guest's time follows, and with it its date and its randomness.

use std::time::{Duration, UNIX_EPOCH};

use rustix::rand::{GetRandomFlags, getrandom};
use sha2::{Digest, Sha256};

use crate::error::{IoContext, Result};

/// The date at which a guest starts that is to repeat its run, for QEMU and for the kernel.
const FIXED_DATE: (&str, Duration) = ("2026-01-01T00:00:00", Duration::from_secs(1_767_225_600));
/// The devices that would otherwise take a request only when QEMU's main loop gets to it.
const VIRTIO_DEVICES: [&str; 4] = ["virtio-blk-pci", "virtio-9p-pci", "virtio-serial-pci", "virtio-net-pci"];

/// What a guest's time follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timebase {
    /// The host's time.
    Wall,
    /// The model's time. The guest's randomness comes from the seed.
    Virtual {
        /// The run's seed.
        seed: u64,
    },
}

impl Timebase {
    /// Whether this is the virtual clock.
    pub fn is_virtual(self) -> bool {
        self != Self::Wall
    }

    /// The same clock, for a guest that is saved for runs with any seed.
    pub(crate) fn for_saving(self) -> Self {
        if self.is_virtual() { Self::Virtual { seed: 0 } } else { self }
    }
}

/// What one guest starts with.
pub(crate) struct StartConditions {
    pub(crate) time: Timebase,
    /// The guest's number in its run.
    pub(crate) guest: usize,
    /// The files of a share have today's dates, which tools such as make compare with the guest's.
    pub(crate) has_shares: bool,
}

impl StartConditions {
    /// The time since 1970.
    pub(crate) fn date(&self) -> Duration {
        if self.has_fixed_date() { FIXED_DATE.1 } else { UNIX_EPOCH.elapsed().unwrap_or_default() }
    }

    /// A seed for the kernel's random numbers, in hexadecimal.
    pub(crate) fn entropy(&self) -> Result<String> {
        let mut bytes = [0; 32];
        match self.time {
            Timebase::Wall => {
                _ = getrandom(&mut bytes, GetRandomFlags::empty()).trying_to("get random bytes")?
            }
            Timebase::Virtual { seed } => bytes[..8].copy_from_slice(&seed.to_le_bytes()),
        }
        Ok(format!("{:x}", Sha256::new_with_prefix(bytes).chain_update(self.guest.to_le_bytes()).finalize()))
    }

    /// What the ring's plugin needs of QEMU to run the virtual clock.
    pub(crate) fn qemu_arguments(&self) -> Vec<String> {
        let Timebase::Virtual { seed } = self.time else { return Vec::new() };
        let date = if self.has_fixed_date() { FIXED_DATE.0 } else { "utc" };
        let options = [
            ("-icount", "shift=0,sleep=off".to_owned()),
            ("-rtc", format!("base={date},clock=vm")),
            // RDRAND follows this. QEMU uses only 32 bits of it.
            ("-seed", crc32fast::hash(format!("{seed} {}", self.guest).as_bytes()).to_string()),
            ("-object", "main-loop,id=main-loop,thread-pool-min=1,thread-pool-max=1".to_owned()),
        ];
        let devices = VIRTIO_DEVICES.map(|device| ("-global", format!("{device}.ioeventfd=off")));
        options.into_iter().chain(devices).flat_map(|(option, value)| [option.to_owned(), value]).collect()
    }

    fn has_fixed_date(&self) -> bool {
        self.time.is_virtual() && !self.has_shares
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_seed_and_guest_give_the_same_randomness() {
        let randomness = |time, guest| {
            let conditions = StartConditions { time, guest, has_shares: false };
            (conditions.entropy().unwrap(), conditions.qemu_arguments())
        };
        let seeded = |seed, guest| randomness(Timebase::Virtual { seed }, guest);
        assert_eq!(seeded(1, 0), seeded(1, 0));
        for other in [seeded(1 + (1 << 32), 0), seeded(1, 1), seeded(0, 1)] {
            assert!(other.0 != seeded(1, 0).0 && other.1 != seeded(1, 0).1);
        }
        assert_ne!(randomness(Timebase::Wall, 0), randomness(Timebase::Wall, 0));
    }
}
