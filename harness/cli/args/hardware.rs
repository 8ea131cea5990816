//! The options that say what machine the HFIs are in.

use hfi1_guest::{Hardware, MemorySize, Slots, UserArguments};

/// More CPUs would need x2APIC, and so an IOMMU.
const MAX_CPUS: i64 = 255;

#[derive(clap::Args)]
pub(crate) struct HardwareArgs {
    /// A guest's CPUs [default: 2, or one for each NUMA node]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=MAX_CPUS))]
    cpus: Option<u8>,

    /// A guest's memory, as in 4G
    #[arg(long, value_name = "SIZE", default_value_t)]
    memory: MemorySize,

    /// NUMA nodes, among which a guest's CPUs, memory and HFIs are divided
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=i64::from(Hardware::MAX_NUMA_NODES)))]
    numa: Option<u8>,
}

impl HardwareArgs {
    /// `extra` are the user's own arguments for QEMU.
    pub(crate) fn hardware(&self, slots: Slots, extra: &[String]) -> Hardware {
        Hardware {
            cpus: self.cpus,
            memory: self.memory,
            numa_nodes: self.numa,
            slots,
            extra: UserArguments(extra.to_vec()),
        }
    }
}
