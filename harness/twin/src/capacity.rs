//! Whether the host has room for the guests of a run.

use hfi1_vfio_user::Server;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::error::Error;

/// What an idle guest takes of the host with its QEMU. The rest of its memory is taken only when the job uses it.
const GUEST_MIB: u64 = 270;
/// The most that the twin holds for an HFI and its guest: an eventfd for each vector, and some sockets and pipes.
const FILES_OF_AN_HFI: u64 = 320;

/// Refuses more guests than the host's memory and swap can hold, and lets this process open the files for the others.
pub(crate) fn make_room(guests: usize, hfis: usize) -> Result<(), Error> {
    if hfis > Server::MAX_HFIS {
        return Err(Error::TooManyHfis(hfis));
    }
    let host = rustix::system::sysinfo();
    check_memory(guests, ((host.totalram + host.totalswap) * u64::from(host.mem_unit)) >> 20)?;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = (FILES_OF_AN_HFI * hfis as u64).min(maximum.unwrap_or(u64::MAX));
    if current.is_some_and(|current| current < wanted) {
        // If files then run out, whatever opens one says so.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
    Ok(())
}

fn check_memory(guests: usize, host_mib: u64) -> Result<(), Error> {
    let most = (host_mib / GUEST_MIB).max(1) as usize;
    if guests <= most { Ok(()) } else { Err(Error::TooManyGuests { guests, most, each_mib: GUEST_MIB }) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_memory_bounds_the_guests() {
        assert!(check_memory(60, 16 << 10).is_ok());
        assert!(check_memory(61, 16 << 10).unwrap_err().to_string().contains("--nodes 60"));
    }
}
