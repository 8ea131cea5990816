//! Guests and their twin, started and ended together.

mod ending;
mod plan;

use std::io::{self, Write};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hfi1_guest::{CoverageResult, ExecService, Guest, KernelUse, Observations, Outcome, Run};
use hfi1_model::{HfiId, Instance};
use hfi1_report::{OutputKind, tell};
use hfi1_vfio_user::Server;

use self::plan::{THIS_PROGRAM, build_run};
use crate::capacity;
use crate::control::{ControlSocket, SocketFolder};
use crate::error::Error;
use crate::guest_options::GuestOptions;
use crate::ranks::{Post, Rank};
use crate::serve::Twin;
use crate::signals::interruption;
use crate::sockets::PrivateSockets;
use crate::status_log::StatusLog;
use crate::transport::{self, Transport};
use crate::twin_options::TwinOptions;

/// A twin on private sockets, and the guests that are to attach to it.
pub struct Machine {
    /// The twin.
    pub twin: Twin,
    /// What was seen in the guests, once they have run.
    pub observed: Observations,
    /// What ran in them, if that was asked for.
    pub coverage: Option<CoverageResult>,
    parts: hfi1_guest::Setup,
    run: Run,
    /// The numbers of the guests that this process starts.
    own_guests: Vec<usize>,
    rank: Option<Rank>,
    transport: Option<Transport>,
    interrupted: Arc<AtomicBool>,
    _sockets: PrivateSockets,
    _exec_socket: Option<ControlSocket>,
}

impl Machine {
    /// Starts the twin listening. Nothing is fetched or replaced yet.
    pub fn new(options: TwinOptions, guests: GuestOptions) -> Result<Self, Error> {
        capacity::make_room(guests.nodes, options.setup.hfis)?;
        Self::assemble(options, guests, None, interruption()?)
    }

    /// The same for this process's share of a run, of which the other ranks of the `post` have the rest.
    pub fn of_rank(options: TwinOptions, guests: GuestOptions, post: &Post) -> Result<Self, Error> {
        let rank = Rank::join(post, &options, &guests)?;
        capacity::make_room(rank.count_guests_of_this_host()?, options.setup.hfis)?;
        Self::assemble(options, guests, Some(rank), post.interrupted())
    }

    fn assemble(
        mut options: TwinOptions,
        guests: GuestOptions,
        rank: Option<Rank>,
        interrupted: Arc<AtomicBool>,
    ) -> Result<Self, Error> {
        if guests.has_virtual_clock {
            options.setup.timing.host_slowdown = NonZeroU32::MIN;
        }
        for (path, kind) in
            [(&options.results.folder, OutputKind::Folder), (&options.recording, OutputKind::Recording)]
        {
            if let Some(path) = path {
                hfi1_report::refuse_link_out_of_shares(path, kind, &guests.shares)
                    .map_err(Error::OutputRefused)?;
            }
        }
        let is_own = |&node: &usize| rank.as_ref().is_none_or(|rank| rank.has_guest(node));
        let own_guests: Vec<_> = (0..guests.nodes).filter(is_own).collect();
        let hfis = options.setup.hfis / guests.nodes;
        let private = PrivateSockets::new(own_guests.len() * hfis)?;
        let mut machines = vec![Vec::new(); guests.nodes];
        for (place, &node) in own_guests.iter().enumerate() {
            machines[node] = guests.hardware.arguments(&private.paths[place * hfis..][..hfis])?;
        }

        let own_hfis = own_guests.iter().flat_map(|node| node * hfis..(node + 1) * hfis).map(HfiId::wrapping);
        let mut twin =
            Twin::of_rank(options.clone(), rank.clone(), || Server::bind_for(own_hfis, &private.paths))?;
        if guests.has_virtual_clock {
            twin.server.use_virtual_clock(&options.setup.timing);
        }
        let mut parts = guests.parts.clone();
        parts.uses.extend(guests.kernel_uses());
        if guests.runs_opa_fm {
            parts.packages.push("opa-fm".parse()?);
        }
        if let Some(results) =
            twin.outputs().folder.as_ref().filter(|_| parts.uses.contains(&KernelUse::Coverage))
        {
            results.check_coverage().map_err(Error::OutputRefused)?;
        }
        // If there is no place for this socket, the twin says so of its control socket.
        let listen = || SocketFolder::of_this_user().and_then(|folder| folder.listen_for_exec()).ok();
        let (listener, exec_socket) = own_guests.contains(&0).then(listen).flatten().unzip();
        let exec =
            listener.map(|listener| ExecService { listener: Arc::new(listener), agent: THIS_PROGRAM.into() });
        let transport = guests.transport;
        let run = Run { exec, ..build_run(&mut twin, &options, guests, machines)? };
        Ok(Self {
            twin,
            observed: Observations::default(),
            coverage: None,
            parts,
            run,
            own_guests,
            rank,
            transport,
            interrupted,
            _sockets: private,
            _exec_socket: exec_socket,
        })
    }

    /// Runs the job, and tells the user of a bad end. The job's standard output goes to `output`.
    pub fn boot(&mut self, output: impl Write + Send + 'static) -> Result<Outcome, Error> {
        let guest = self.prepare()?;
        let Self { twin, run, rank, interrupted, .. } = self;
        let mut log = if run.starts_opa_fm { StatusLog::expecting_manager() } else { StatusLog::default() };
        let on_failure = |error: &Error| match &rank {
            Some(rank) => rank.fail(error),
            None => interrupted.store(true, Ordering::Relaxed),
        };
        if let Some(rank) = rank.as_ref().filter(|rank| !rank.leads()) {
            let (served, is_time_up) = twin.serve_during(&mut log, on_failure, || rank.follow(&guest, run));
            if is_time_up {
                log.show_last_status();
            }
            return served.and(twin.finish()).map(|()| Outcome::Exited(0));
        }
        let (served, ending) = twin.serve_during(&mut log, on_failure, || match &rank {
            Some(rank) => rank.lead(&guest, run, output),
            None => guest.run(run, output, io::stderr()),
        });
        transport::log_use(run);
        self.end(&guest, served, ending, &log)
    }

    /// Fetches and builds what the guests need, and refuses what they cannot run.
    fn prepare(&mut self) -> Result<Guest, Error> {
        let Self { twin, parts, run, own_guests, rank, transport, interrupted, .. } = self;
        transport::check(*transport, run)?;
        run.check(&parts.uses)?;
        let guest = Guest::prepare(parts, Arc::clone(interrupted))?;
        guest.check(run)?;
        run.rings = transport::open_rings(*transport, run, own_guests, &guest, twin)?;
        if let Some(command) = guest.gdb_command() {
            tell(format_args!("the guest waits for gdb. Attach it from another terminal with:\n  {command}"));
        }
        if let Some(rank) = rank {
            rank.agree([("kernels", guest.kernel_identity()?)])?;
        }
        Ok(guest)
    }
}
