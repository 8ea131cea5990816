//! What runs the guest's instructions.

use std::fs::{self, File};

use crate::error::{Error, IoContext, Result};

/// The CPU model under TCG. TCG runs `rep movsb` byte by byte, so the kernel must not be told that it is fast. Four
/// levels of page tables are enough.
pub(super) const EMULATED_CPU: &str = "max,erms=off,fsrm=off,fsrs=off,fsrc=off,fzrm=off,la57=off";

/// QEMU's accelerator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Accelerator {
    /// QEMU emulates the CPU.
    #[default]
    Tcg,
    /// The host's CPU. KVM emulates each store to the send buffers, and PSM2 makes them with AVX, which the emulator
    /// of most kernels cannot decode.
    Kvm,
}

impl Accelerator {
    /// Refuses an accelerator that this host cannot use.
    pub(crate) fn check(self) -> Result<()> {
        if self == Self::Tcg {
            return Ok(());
        }
        // Some virtual machines offer a /dev/kvm without the hardware, and a stock kernel dies under that.
        if !can_virtualise(&fs::read_to_string("/proc/cpuinfo").on_file("read", "/proc/cpuinfo")?) {
            return Err(Error::NoKvm("the CPU has neither vmx nor svm".to_owned()));
        }
        let device = File::options().read(true).write(true).open("/dev/kvm");
        device.map(drop).map_err(|cause| Error::NoKvm(format!("/dev/kvm: {cause}")))
    }

    pub(super) fn arguments(self, iommu: bool) -> [&'static str; 4] {
        let (accelerator, cpu) = match self {
            Self::Tcg => ("tcg", EMULATED_CPU),
            // Interrupt remapping needs the I/O APIC in QEMU.
            Self::Kvm if iommu => ("kvm,kernel-irqchip=split", "max"),
            Self::Kvm => ("kvm", "max"),
        };
        ["-accel", accelerator, "-cpu", cpu]
    }
}

fn can_virtualise(cpuinfo: &str) -> bool {
    let flags = cpuinfo.lines().filter(|line| line.starts_with("flags"));
    flags.flat_map(str::split_whitespace).any(|flag| flag == "vmx" || flag == "svm")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_tcg_on_any_host() {
        assert_eq!(Accelerator::default().arguments(false)[..2], ["-accel", "tcg"]);
    }

    #[test]
    fn kvm_needs_the_hardware_flag() {
        assert!(can_virtualise("flags\t\t: fpu vmx sse"));
        assert!(can_virtualise("flags\t\t: svm"));
        assert!(!can_virtualise("model name\t: vmx\nflags\t\t: fpu svm_lock hypervisor"));
    }
}
