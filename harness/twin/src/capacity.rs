//! Whether the host has room for the guests of a run.

use std::fs;
use std::path::Path;

use hfi1_vfio_user::Server;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::error::Error;

/// What an idle guest takes of the host with its QEMU. The rest of its memory is taken only when the job uses it.
const GUEST_MIB: u64 = 270;
/// The most that the twin holds for an HFI and its guest: an eventfd for each vector, and some sockets and pipes.
const FILES_OF_AN_HFI: u64 = 320;
const CGROUPS: &str = "/sys/fs/cgroup";

/// Refuses more `guests` than the host's memory and swap can hold, and lets this process open the files for so many `hfis`.
pub(crate) fn make_room(guests: usize, hfis: usize) -> Result<(), Error> {
    if hfis > Server::MAX_HFIS {
        return Err(Error::TooManyHfis(hfis));
    }
    let host = rustix::system::sysinfo();
    let [ram, swap] = [host.totalram, host.totalswap].map(|units| units * u64::from(host.mem_unit));
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let allowed = |file, most| cgroup_limit(CGROUPS.as_ref(), &membership, file).unwrap_or(most).min(most);
    check_memory(guests, (allowed("memory.max", ram) + allowed("memory.swap.max", swap)) >> 20)?;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = (FILES_OF_AN_HFI * hfis.max(guests) as u64).min(maximum.unwrap_or(u64::MAX));
    if current.is_some_and(|current| current < wanted) {
        // If files then run out, whatever opens one says so.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
    Ok(())
}

/// The lowest limit in `file` of this process's cgroup and those above it, which is how batch systems bound a job.
fn cgroup_limit(root: &Path, membership: &str, file: &str) -> Option<u64> {
    let own = membership.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let limit = |group: &Path| fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok();
    Path::new(own).ancestors().filter_map(limit).min()
}

fn check_memory(guests: usize, host_mib: u64) -> Result<(), Error> {
    let most = (host_mib / GUEST_MIB).max(1) as usize;
    if guests <= most { Ok(()) } else { Err(Error::TooManyGuests { guests, most, each_mib: GUEST_MIB }) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_cgroup_limit_counts() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("job/step")).unwrap();
        fs::write(root.path().join("job/memory.max"), "1024\n").unwrap();
        fs::write(root.path().join("job/step/memory.max"), "max\n").unwrap();
        assert_eq!(cgroup_limit(root.path(), "0::/job/step\n", "memory.max"), Some(1024));
        assert_eq!(cgroup_limit(root.path(), "0::/\n", "memory.max"), None);
    }

    #[test]
    fn the_hosts_memory_bounds_the_guests() {
        assert!(check_memory(60, 16 << 10).is_ok());
        assert!(check_memory(61, 16 << 10).unwrap_err().to_string().contains("60 at most"));
    }
}
