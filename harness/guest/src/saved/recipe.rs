//! Finding a run's saved guest in the cache, or booting and saving it.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use hfi1_kernel::{Findings, KernelReport};

use super::entry::{CONSOLE, SCRIPTS, STATE, SavedGuest, UPTIME};
use crate::boot::{self, Preloaded};
use crate::cache::{Cache, Kind};
use crate::channel::{Channel, KernelState};
use crate::console::Console;
use crate::debian::Tools;
use crate::error::{Error, IoContext, Result};
use crate::kernel::Kernel;
use crate::log_file::LogFile;
use crate::node::Node;
use crate::node_name::NodeName;
use crate::outcome::{Ending, Observations};
use crate::process::{Interrupt, large_pipe};
use crate::qemu::{Launch, Purpose, Qemu};
use crate::run::{Rings, Run, Saving};
use crate::verdict::judge;
use crate::{files, progress, scripts};

/// The share of the disk that all saved guests have together.
const MAX_BYTES_OF_ALL: u64 = 2 << 30;
/// A CPU may have been ahead of the virtual clock at the save, and its time must not go back.
const UPTIME_MARGIN_NANOS: u64 = 1_000_000;

/// All that a saved guest is made from.
pub(crate) struct Recipe<'a> {
    pub(crate) qemu: &'a Qemu,
    pub(crate) tools: &'a Tools,
    pub(crate) kernel: &'a Kernel,
    pub(crate) root_image: &'a Path,
    pub(crate) preloaded: Preloaded,
    pub(crate) run: &'a Run,
    pub(crate) saving: &'a Saving,
    pub(crate) interrupt: &'a Interrupt,
}

/// What the kernel logged in a boot that was to be saved.
#[derive(Default)]
struct BootLog {
    findings: Findings,
    text: Vec<u8>,
}

impl Recipe<'_> {
    /// Returns `None` if the host keeps the guest from being saved. If its kernel does, that is how the run ends: a
    /// second boot might not show the fault.
    pub(crate) fn find_or_make(&self, cache: &Cache) -> Result<Option<SavedGuest>, Box<Ending>> {
        let mut log = BootLog::default();
        let cause = match self.open_entry(cache, &mut log) {
            Ok(saved) => {
                // A report serves this run alone. Were it kept, one unlucky boot would fail all later runs.
                if log.findings.report.is_some() {
                    let _ = cache.discard(&saved.entry);
                }
                return Ok(Some(saved));
            }
            Err(cause) => cause,
        };
        match (&cause, log.findings.report.as_ref().map(KernelReport::is_stray_breakpoint)) {
            (Error::Interrupted, _) => Err(Box::new(cause.into())),
            (Error::Boot(_), None) | (_, Some(false)) => Err(Box::new(self.end_run(cause, log))),
            _ => {
                progress::show(&format!(
                    "The guest cannot be saved. {}",
                    cause.to_string().replace('\n', " ")
                ));
                Ok(None)
            }
        }
    }

    fn open_entry(&self, cache: &Cache, log: &mut BootLog) -> Result<SavedGuest> {
        let inputs = self.inputs()?;
        let mut is_new = false;
        let mut find = || {
            cache.entry(Kind::SavedGuest, &[&inputs], |workspace| {
                is_new = true;
                self.make(&workspace.entry, log)
            })
        };
        let entry = find()?;
        let saved = match SavedGuest::open(&entry, self.preloaded) {
            Some(saved) => saved,
            None => {
                progress::show("The saved guest is damaged, and is made anew");
                cache.discard(&entry)?;
                SavedGuest::open(&find()?, self.preloaded)
                    .ok_or(io::ErrorKind::InvalidData)
                    .on_file("read", &entry)?
            }
        };
        if is_new {
            cache.trim(Kind::SavedGuest, MAX_BYTES_OF_ALL)?;
        }
        Ok(saved)
    }

    /// Text that changes when the guest would. An entry that was fetched again has its old name, so files count by
    /// their stamps. This program's own stands for its scripts, QEMU's options and the HFIs' configuration space.
    fn inputs(&self) -> Result<String> {
        let Self { kernel, preloaded, run, saving, .. } = self;
        let files = [
            "/proc/self/exe".into(),
            kernel.image(),
            kernel.initramfs(),
            kernel.modules(),
            self.root_image.into(),
        ];
        let stamps = files.iter().map(files::stamp).collect::<Result<String>>()?;
        let machine = saving.hardware.arguments(&vec!["/socket"; run.hfis])?;
        Ok(format!(
            "{:?}",
            (
                self.qemu.identity()?,
                stamps,
                machine,
                run.iommu,
                run.time.for_saving(),
                &run.kernel_arguments,
                preloaded
            )
        ))
    }

    fn make(&self, folder: &Path, log: &mut BootLog) -> Result<()> {
        let create = |name| File::create(folder.join(name)).on_file("create", folder.join(name));
        let mut scripts_image = scripts::disk_image(self.tools)?;
        io::copy(&mut scripts_image, &mut create(SCRIPTS)?).on_file("write", folder.join(SCRIPTS))?;
        let time = self.run.time.for_saving();
        let stand_ins = (self.saving.stand_ins)(self.run.hfis, time)
            .trying_to("serve HFIs for the guest that is saved")?;
        let machine = self.saving.hardware.arguments_for_saving((*stand_ins.sockets).as_ref())?;
        let rings = self.run.rings.as_ref().zip(stand_ins.ring.clone());
        let rings =
            rings.map(|(rings, ring)| Rings { plugin: rings.plugin, of_each_guest: [(0, ring)].into() });
        let run = Run { machine, rings, time, shares: Vec::new(), ..self.run.clone() };
        let node = Node::first(run, self.interrupt.clone());

        let (console_output, console) = large_pipe()?;
        let Self { qemu, kernel, root_image, .. } = *self;
        let purpose = Purpose::Save(&create(STATE)?);
        let launch = Launch {
            qemu,
            kernel,
            root_image,
            scripts_image: &scripts_image,
            console,
            purpose,
            uptime: Duration::ZERO,
        };
        let file = LogFile::new(folder.join(CONSOLE), create(CONSOLE)?);
        let console = Console::start(b"", console_output, Some(file), &self.run.allowed_warnings, None)?;
        let (mut running, _ports) = launch.start(&node)?;
        running.monitor.prepare_migration()?;
        let mut kernel = KernelState::default();
        let mut channel = Channel::new(running, &console, &mut kernel, self.interrupt);
        let saved = boot::boot_for_saving(&mut channel, &node, self.preloaded).and_then(|()| channel.save());
        drop(channel);
        node.attendant().leave();

        let (findings, logged) = console.finish();
        *log =
            BootLog { findings, text: fs::read(folder.join(CONSOLE)).on_file("read", folder.join(CONSOLE))? };
        saved.and(logged)?;
        if let Some(loss) = &log.findings.loss {
            return Err(io::Error::other(loss.clone())).trying_to("keep the kernel's messages");
        }
        let picos = node.ring().map_or(Ok(0), |ring| ring.time()).trying_to("map a ring")?;
        files::write(folder.join(UPTIME), (picos / 1000 + UPTIME_MARGIN_NANOS).to_string())?;
        SavedGuest::seal(folder, self.preloaded)
    }

    /// Judges a boot that has failed as if it had been the first guest's own.
    fn end_run(&self, cause: Error, BootLog { mut findings, text }: BootLog) -> Ending {
        if let Some(log) = self.run.console_logs.values().next() {
            // The failure of the boot outranks that of its log.
            let _ = log.append(&text);
        }
        let observed = Observations::take_from(&mut findings, NodeName(0));
        Ending { outcome: judge(Err(cause), findings), observed }
    }
}
