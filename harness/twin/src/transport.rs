//! Choosing what carries a guest's register accesses.

use hfi1_guest::{Accelerator, Guest, Rings, Run};
use hfi1_report::tell;

use crate::error::Error;
use crate::ring_check;
use crate::serve::Twin;

/// A way from QEMU to the twin's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// A vfio-user message for each access.
    Socket,
    /// Shared memory, through a plugin in QEMU.
    Ring,
}

/// Refuses a `demanded` transport, or a clock, that `run` cannot have with any QEMU.
pub(crate) fn check(demanded: Option<Transport>, run: &Run) -> Result<(), Error> {
    match option_that_needs_ring(demanded, run) {
        Some(option) if run.accelerator != Accelerator::Tcg => Err(Error::RingNeedsTcg(option)),
        _ if run.time.is_virtual() && demanded == Some(Transport::Socket) => Err(Error::ClockNeedsRing),
        _ if run.time.is_virtual() && run.hfis == 0 => Err(Error::ClockNeedsHfi),
        _ => Ok(()),
    }
}

fn option_that_needs_ring(demanded: Option<Transport>, run: &Run) -> Option<&'static str> {
    let clock = run.time.is_virtual().then_some("--clock virtual");
    clock.or((demanded == Some(Transport::Ring)).then_some("--transport ring"))
}

/// Opens a ring for each of the guests with these `numbers`, unless they are to use their sockets.
pub(crate) fn open_rings(
    demanded: Option<Transport>,
    run: &Run,
    numbers: &[usize],
    guest: &Guest,
    twin: &mut Twin,
) -> Result<Option<Rings>, Error> {
    if demanded == Some(Transport::Socket) || run.accelerator != Accelerator::Tcg || run.hfis == 0 {
        return Ok(None);
    }
    let plugin = match guest.check_plugin(|| ring_check::compare_with_socket(guest)) {
        Ok(plugin) => plugin,
        Err(error @ hfi1_guest::Error::Interrupted) => return Err(error.into()),
        Err(error) => {
            let reason = error.to_string().replace('\n', " ");
            if let Some(option) = option_that_needs_ring(demanded, run) {
                return Err(Error::NoRing { reason, option });
            }
            tell(format_args!("register accesses take the socket, which is slower, because {reason}"));
            return Ok(None);
        }
    };
    let open = |&node: &usize| Ok((node, twin.server.open_ring(node * run.hfis..(node + 1) * run.hfis)?));
    let of_each_guest = numbers.iter().map(open).collect::<Result<_, Error>>()?;
    Ok(Some(Rings { plugin, of_each_guest }))
}

pub(crate) fn log_use(run: &Run) {
    for (node, ring) in run.rings.iter().flat_map(|rings| &rings.of_each_guest) {
        tracing::debug!("the ring of n{node} has carried {} accesses", ring.carried().unwrap_or_default());
    }
}
