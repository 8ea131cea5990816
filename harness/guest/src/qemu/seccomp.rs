//! Keeps a job from leaving anything in a share that would give privileges on the host.
//!
//! QEMU's 9P server makes the system calls that the guest asks for, with the rights of whoever runs it. Its `mapped`
//! security models would prevent the harm too, but they cannot follow the host's symbolic links and keep a file's mode
//! from the host.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{O_CREAT, S_IFBLK, S_IFCHR, S_IFMT, S_ISGID, S_ISUID};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::error::{IoContext, Result};

/// System calls, each with the position of its mode among its arguments.
const CHMOD_CALLS: [(i64, u8); 4] =
    [(libc::SYS_chmod, 1), (libc::SYS_fchmod, 1), (libc::SYS_fchmodat, 2), (libc::SYS_fchmodat2, 2)];

type Rules = BTreeMap<i64, Vec<SeccompRule>>;

/// Makes `command` unable to create a device node, or a file that is setuid or setgid.
#[expect(unsafe_code, reason = "a filter for the child alone can only be set between fork and exec")]
pub(super) fn forbid_privileged_files(command: &mut Command) -> Result<()> {
    let filters = filters().map_err(io::Error::other).trying_to("build QEMU's seccomp filter")?;
    let confine = move || {
        // Without this capability, a write to a setuid program clears its bit. The filters' no_new_privs keeps
        // exec from giving it back to root.
        let mut sets = capabilities(None)?;
        sets.effective -= CapabilitySet::FSETID;
        sets.permitted -= CapabilitySet::FSETID;
        set_capabilities(None, sets)?;
        filters
            .iter()
            .try_for_each(|filter| seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error()))
    };
    // SAFETY: the closure only makes system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(confine) };
    Ok(())
}

/// The two seccomp filters. Where both match a call, the later one decides.
fn filters() -> Result<[BpfProgram; 2], BackendError> {
    let mut ignored = Rules::new();
    let mut refused = Rules::new();
    for (call, mode) in CHMOD_CALLS {
        // QEMU follows each mkdir with a chmod, which has the setgid bit inside a folder that has it.
        ignored.insert(call, vec![SeccompRule::new(vec![has_bits(mode, S_ISGID, S_ISGID)?])?]);
        refused.insert(call, vec![SeccompRule::new(vec![has_bits(mode, S_ISUID, S_ISUID)?])?]);
    }
    let creates = has_bits(2, O_CREAT as u32, O_CREAT as u32)?;
    for bit in [S_ISUID, S_ISGID] {
        let rule = SeccompRule::new(vec![creates.clone(), has_bits(3, bit, bit)?])?;
        refused.entry(libc::SYS_openat).or_default().push(rule);
    }
    for (mask, bits) in [(S_ISUID, S_ISUID), (S_ISGID, S_ISGID), (S_IFMT, S_IFCHR), (S_IFMT, S_IFBLK)] {
        refused.entry(libc::SYS_mknodat).or_default().push(SeccompRule::new(vec![has_bits(2, mask, bits)?])?);
    }
    Ok([failing_with(0, ignored)?, failing_with(libc::EPERM, refused)?])
}

fn has_bits(argument: u8, mask: u32, bits: u32) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(argument, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(mask.into()), bits.into())
}

/// A filter under which a call that matches `rules` does nothing, and returns `errno`.
fn failing_with(errno: i32, rules: Rules) -> Result<BpfProgram, BackendError> {
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(errno as u32), architecture)?
        .try_into()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_confined_program_leaves_no_setuid_file_and_no_device() {
        let folder = tempfile::tempdir().unwrap();
        let mode =
            |name| fs::metadata(folder.path().join(name)).map(|file| file.permissions().mode() & 0o7777);
        fs::write(folder.path().join("old"), "").unwrap();
        fs::set_permissions(folder.path().join("old"), fs::Permissions::from_mode(0o4755)).unwrap();
        let mut shell = Command::new("sh");
        let script = "touch new && chmod 750 new && mkfifo fifo && echo changed > old \
                      && ! chmod 6755 new && chmod 2755 new && ! mknod char c 1 3 && ! mknod block b 7 0";
        shell.args(["-c", script]).current_dir(&folder);
        forbid_privileged_files(&mut shell).unwrap();
        assert!(shell.output().unwrap().status.success());
        assert_eq!(mode("new").unwrap(), 0o750);
        assert_eq!(mode("old").unwrap(), 0o755);
    }
}
