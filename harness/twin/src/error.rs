//! Why a twin did not start, or did not end well.

use std::io;

use hfi1_model::{BadSelection, FaultError, SetupError};
use hfi1_report::OutputError;

/// A failure of a twin, or of the guests that it has booted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The model cannot be built as asked.
    #[error(transparent)]
    Setup(#[from] SetupError),
    /// The traced events name an HFI that does not exist.
    #[error(transparent)]
    Selection(#[from] BadSelection),
    /// A fault cannot be injected.
    #[error(transparent)]
    Fault(#[from] FaultError),
    /// An output cannot be claimed. Nothing has been replaced.
    #[error(transparent)]
    OutputRefused(OutputError),
    /// An output is incomplete.
    #[error(transparent)]
    OutputLost(OutputError),
    /// The vfio-user server has failed.
    #[error(transparent)]
    Server(#[from] hfi1_vfio_user::Error),
    /// A guest has no outcome.
    #[error(transparent)]
    Guest(#[from] hfi1_guest::Error),
    /// This option needs the ring, for a guest under KVM.
    #[error("the ring is a plugin of QEMU's emulator; leave out {0} or --accel kvm")]
    RingNeedsTcg(&'static str),
    /// An option needs the ring, and QEMU has not passed its check.
    #[error("{reason}; leave out {option}")]
    NoRing {
        /// Why the check has failed.
        reason: String,
        /// The option.
        option: &'static str,
    },
    /// The virtual clock is asked for with the socket.
    #[error(
        "the socket carries no time, so the virtual clock needs the ring; leave out --transport socket or --clock virtual"
    )]
    ClockNeedsRing,
    /// The virtual clock is asked for with no HFI.
    #[error(
        "the virtual clock comes from the guest's HFIs; give --hfis 1 or more, or leave out --clock virtual"
    )]
    ClockNeedsHfi,
    /// The guests have more HFIs in all than a twin serves.
    #[error("the guests would have {0} HFIs in all; give them {most} at most", most = hfi1_vfio_user::Server::MAX_HFIS)]
    TooManyHfis(usize),
    /// The host's memory is too small for the guests.
    #[error(
        "{guests} guests of at least {each_mib} MiB each exceed the host's memory; give it {most} at most, with --nodes"
    )]
    TooManyGuests {
        /// The number that was asked for.
        guests: usize,
        /// The number that fits.
        most: usize,
        /// What an idle one takes.
        each_mib: u64,
    },
    /// An option that works only within one process is given to several.
    #[error("{option} cannot cross machines, because {reason}; leave it out, or use `hfi1-sim run`")]
    NotAcrossMachines {
        /// The option.
        option: &'static str,
        /// Why it cannot.
        reason: &'static str,
    },
    /// Some of so many ranks would have no guest.
    #[error("each of the {0} ranks needs a guest; give --nodes {0} or more, or start fewer ranks")]
    TooManyRanks(usize),
    /// A rank differs from the first in something that all must share.
    #[error("ranks 0 and {rank} have different {subject}: {ours} and {theirs}; give all ranks the same")]
    RanksDiffer {
        /// The rank's number.
        rank: usize,
        /// What differs.
        subject: String,
        /// The rank's value.
        theirs: String,
        /// The first rank's value.
        ours: String,
    },
    /// The folder for the guests' sockets cannot be made.
    #[error("cannot make a folder for sockets: {0}; check TMPDIR")]
    SocketFolder(io::Error),
    /// A signal handler cannot be installed.
    #[error("cannot handle signals: {0}")]
    Signals(io::Error),
    /// The model has panicked.
    #[error("the twin crashed; please report the message above")]
    Crashed,
    /// The run fails under `--strict`, for this reason.
    #[error("{0}")]
    Strict(String),
}
