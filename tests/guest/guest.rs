//! A guest under `hfi1-sim run`, driven through its shell, so that many checks can share one boot.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::kernel_log::{Excuse, assert_quiet_kernel};

pub(crate) const HFI1_SIM: &str = env!("CARGO_BIN_EXE_hfi1-sim");
/// What the jobs need beyond the usual packages. One list for all, so that one root serves them.
pub(crate) const PACKAGES: &str = "--package openmpi-bin --package netpipe-openmpi --package python3-mpi4py \
    --package iperf3 --package nfs-kernel-server --package opa-fm --package openssh-server --package systemd \
    --package udev --package erofs-utils --package opa-fastfabric";
/// The driver's default features, with AHG for the kernel and for processes, OPFN and TID RDMA.
pub(crate) const WITH_AHG_AND_TID_RDMA: &str = "cap_mask=0x4c09409cbbe";
const DONE: &str = "@@ exit code ";

/// Guests take turns, also when the tests run in separate processes.
pub(crate) fn take_turn() -> File {
    lock("guest.lock")
}

/// `hfi1-sim` for a test that a slow host cannot upset. It needs no turn, and uses what the others leave idle.
pub(crate) fn beside_others() -> Command {
    let mut command = Command::new("nice");
    command.args(["-n", "5", HFI1_SIM]);
    command
}

/// Waits for the lock of this name, which is held until the result is dropped.
pub(crate) fn lock(name: &str) -> File {
    let lock = File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)).unwrap();
    lock.lock().unwrap();
    lock
}

/// The folder under `/proc` of the QEMU that `run` has started.
pub(crate) fn qemu_of(run: &Child) -> PathBuf {
    let [qemu] = children_of(&proc_folder(run.id())).try_into().unwrap();
    assert!(fs::read_to_string(qemu.join("cmdline")).unwrap().contains("vfio-user-pci"));
    qemu
}

pub(crate) fn children_of(process: &Path) -> Vec<PathBuf> {
    let threads = fs::read_dir(process.join("task")).unwrap();
    let children: String =
        threads.flat_map(|thread| fs::read_to_string(thread.unwrap().path().join("children"))).collect();
    children.split_whitespace().map(proc_folder).collect()
}

pub(crate) fn proc_folder(process: impl ToString) -> PathBuf {
    Path::new("/proc").join(process.to_string())
}

/// The contents of `counters.json`.
#[derive(Debug, PartialEq)]
pub(crate) struct Counters(Value);

impl Counters {
    pub(crate) fn read(folder: &Path) -> Self {
        Self(serde_json::from_slice(&fs::read(folder.join("counters.json")).unwrap()).unwrap())
    }

    /// The counter of each HFI.
    pub(crate) fn each(&self, name: &str) -> Vec<u64> {
        let hfis = self.0["hfis"].as_array().unwrap();
        hfis.iter().map(|hfi| hfi[name].as_u64().unwrap_or_else(|| panic!("no counter {name}"))).collect()
    }

    pub(crate) fn total(&self, name: &str) -> u64 {
        self.each(name).iter().sum()
    }

    pub(crate) fn of_switches(&self, name: &str) -> u64 {
        self.0["switch"][name].as_u64().unwrap_or_else(|| panic!("no counter {name}"))
    }

    /// The counters of only the first HFIs.
    pub(crate) fn of_first(mut self, hfis: usize) -> Self {
        self.0["hfis"].as_array_mut().unwrap().truncate(hfis);
        self
    }

    /// How often the faults of this name have fired.
    pub(crate) fn fired(&self, fault: &str) -> u64 {
        self.0["faults"][fault].as_u64().unwrap_or(0)
    }

    #[track_caller]
    pub(crate) fn assert_each_moved(&self, names: &[&str]) {
        for name in names {
            assert!(!self.each(name).contains(&0), "{name} is {:?}", self.each(name));
        }
    }

    fn since(mut self, earlier: &Self) -> Self {
        for (index, hfi) in self.0["hfis"].as_array_mut().unwrap().iter_mut().enumerate() {
            for (name, count) in hfi.as_object_mut().unwrap() {
                *count = (count.as_u64().unwrap() - earlier.each(name)[index]).into();
            }
        }
        for (name, count) in self.0.get_mut("switch").and_then(Value::as_object_mut).into_iter().flatten() {
            *count = (count.as_u64().unwrap() - earlier.of_switches(name)).into();
        }
        for (name, count) in self.0["faults"].as_object_mut().unwrap() {
            *count = (count.as_u64().unwrap() - earlier.fired(name)).into();
        }
        self
    }
}

/// What a script printed, and how far it moved the counters.
pub(crate) struct Step {
    pub(crate) output: String,
    pub(crate) counters: Counters,
}

impl Step {
    #[track_caller]
    pub(crate) fn assert_printed(&self, texts: &[&str]) -> &Self {
        for text in texts {
            assert!(self.output.contains(text), "{text:?} is not in:\n{}", self.output);
        }
        self
    }
}

pub(crate) struct Guest {
    pub(crate) run: Child,
    output: BufReader<ChildStdout>,
    /// Takes the standard error of `run`.
    messages: NamedTempFile,
    results: TempDir,
    /// Whether `counters.json` has had time to take in all that the shell has been given.
    are_counters_saved: bool,
    _turn: Option<File>,
}

impl Guest {
    /// Boots with these options of `run`, which are separated by spaces, and those in `HFI1_SIM_TEST_OPTIONS`.
    /// The folder of the results is the current one.
    pub(crate) fn boot(options: &str) -> Self {
        Self::start(Command::new(HFI1_SIM), options, Some(take_turn()))
    }

    /// The same with no turn, for a `command` from [`beside_others`].
    pub(crate) fn boot_with(command: Command, options: &str) -> Self {
        Self::start(command, options, None)
    }

    fn start(mut command: Command, options: &str, turn: Option<File>) -> Self {
        let results = TempDir::with_prefix("hfi1-sim résults, ").unwrap();
        command
            .args(["run", "--trace", "error", "--out"])
            .arg(results.path())
            .args(options.split_whitespace());
        let extra = std::env::var("HFI1_SIM_TEST_OPTIONS").unwrap_or_default();
        command
            .current_dir(&results)
            .args(extra.split_whitespace().filter(|&word| word != "--iommu" || !options.contains(word)));
        if !options.contains("--timeout") {
            command.args(["--timeout", "900"]);
        }
        let messages = NamedTempFile::new().unwrap();
        command.stderr(messages.reopen().unwrap());
        let mut run = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(run.stdout.take().unwrap());
        let mut guest = Self { run, output, messages, results, are_counters_saved: false, _turn: turn };
        guest.send(&format!(". {}", hfi1_smoke::PRELUDE_PATH));
        guest.sh("true");
        guest
    }

    /// Gives the shell a line without waiting for it.
    pub(crate) fn send(&mut self, text: &str) {
        self.are_counters_saved = false;
        writeln!(self.run.stdin.as_ref().unwrap(), "{text}").expect("the guest has ended");
    }

    /// Writes a file in the guest.
    pub(crate) fn put(&mut self, path: &str, text: &str) {
        self.send(&format!("cat > {path} << 'END OF FILE'\n{text}END OF FILE"));
    }

    /// Asserts that checked traffic still passes through both HFIs by PIO and by SDMA.
    #[track_caller]
    pub(crate) fn assert_traffic_flows(&mut self) {
        let step = self.sh("pair ibv_rc_pingpong -c -n 5 -s 8; pair ibv_rc_pingpong -c -n 5 -s 65536");
        assert!(!step.output.contains("invalid data"), "{}", step.output);
        step.counters.assert_each_moved(&["pio_packets", "sdma_packets", "rx_packets"]);
    }

    /// Runs a script in which every command must succeed.
    #[track_caller]
    pub(crate) fn sh(&mut self, script: &str) -> Step {
        let start = Instant::now();
        let read = || if self.are_counters_saved { Counters::read(self.folder()) } else { self.counters() };
        let before = self.folder().join("counters.json").exists().then(read);
        self.send(&format!("(set -e\n{script}\n) < /dev/null 2>&1; echo \"\n{DONE}$?\""));
        let mut output = String::new();
        for line in (&mut self.output).split(b'\n') {
            let line = String::from_utf8_lossy(&line.unwrap()).into_owned();
            if let Some(code) = line.strip_prefix(DONE) {
                assert_eq!(code, "0", "this failed:\n{script}\nIt printed:\n{output}");
                let after = self.counters();
                self.are_counters_saved = true;
                println!(
                    "{:5.1} s: {}",
                    start.elapsed().as_secs_f64(),
                    script.lines().next().unwrap_or_default()
                );
                return Step {
                    output,
                    counters: if let Some(before) = before { after.since(&before) } else { after },
                };
            }
            output += &(line + "\n");
        }
        panic!("the guest ended during:\n{script}\nIt printed:\n{output}");
    }

    /// The twin saves its counters within 100 ms of its last work.
    pub(crate) fn counters(&self) -> Counters {
        thread::sleep(Duration::from_millis(250));
        Counters::read(self.results.path())
    }

    pub(crate) fn folder(&self) -> &Path {
        self.results.path()
    }

    pub(crate) fn file(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.results.path().join(name)).unwrap()).into_owned()
    }

    /// What `run` has written to standard error.
    pub(crate) fn messages(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.messages).unwrap()).into_owned()
    }

    /// The texts of one event in `device.trace`.
    pub(crate) fn events(&self, name: &str) -> Vec<String> {
        let (trace, label) = (self.file("device.trace"), format!(": {name}: "));
        trace.lines().filter_map(|line| Some(line.split_once(&label)?.1.to_owned())).collect()
    }

    /// Asserts that no kernel has warned since it met the driver, unless that is excused.
    #[track_caller]
    pub(crate) fn assert_quiet_kernel(&self, excuses: &[&[Excuse]]) {
        assert_quiet_kernel(self.folder(), excuses);
    }

    /// Asserts that nothing so far was a failed DMA, a wrong use of the chip or a use of what is not modelled.
    #[track_caller]
    pub(crate) fn assert_no_complaints(&self) {
        for event in ["dma_fault", "driver_mistake", "not_modelled"] {
            assert_eq!(self.events(event), [""; 0], "{event}");
        }
    }

    /// Waits for `run` to end, and gives its exit code.
    pub(crate) fn exit_code(&mut self) -> i32 {
        self.run.wait().unwrap().code().expect("an exit, not a signal")
    }

    /// Ends the shell, and asserts a healthy kernel and a clean power-off.
    #[track_caller]
    pub(crate) fn power_off(&mut self) {
        self.send("exit 0");
        assert_eq!(self.exit_code(), 0);
        assert!(self.file("console.log").contains("reboot: Power down"));
    }

    fn keep_results(&mut self) -> PathBuf {
        self.results.disable_cleanup(true);
        self.results.path().to_owned()
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let _ = self.run.kill();
        let _ = self.run.wait();
        if thread::panicking() {
            eprint!("{}", self.messages());
            eprintln!("The results of this guest are in {:?}", self.keep_results());
        }
    }
}
