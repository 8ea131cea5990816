//! Reading the kernel's verdict from its console, whose lines have the form `<PRIORITY>[TIME] TEXT`.

use std::io::{self, BufRead};

/// The least severe level that reports are printed at. Processes that write to `/dev/kmsg` cannot claim the
/// kernel's facility, so their priorities are all higher.
const KERN_WARNING: u32 = 4;

/// How the first line of an oops, BUG, WARN or panic begins.
const FAULT_HEADLINES: [&str; 8] = [
    "BUG:",
    "kernel BUG at",
    "watchdog: BUG:",
    "Oops:",
    "WARNING:",
    "UBSAN:",
    "general protection fault",
    "Kernel panic",
];

/// The last line of an oops or a WARN, and of a sanitizer's report.
const REPORT_ENDS: [&str; 2] = ["---[ end", "=========================================================="];
const MAX_REPORT_LINES: usize = 120;

/// Linux 7.3 checks the format strings of trace events as a module loads, and its own driver fails for this one.
/// That says nothing of the job, and would make every run a failure. The same of any other event counts.
const STOCK_LINT: &str = "Event hfi1_txq_complete has double dereference";
const LINT_FUNCTION: &str = "test_double_dereference";

/// What `parse_args` says of a value that a parameter does not take.
const REFUSALS: [&str; 2] = ["invalid for parameter", "too large for parameter"];

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Findings {
    pub(crate) first_fault: Option<String>,
    /// What the kernel went on to say of it.
    pub(crate) report: Vec<String>,
    pub(crate) refused_parameter: Option<String>,
    /// A warning that does not count as a fault.
    pub(crate) excused: Option<String>,
}

pub(crate) fn examine(log: impl BufRead) -> io::Result<Findings> {
    let (mut findings, mut stock_lint, mut in_report) = (Findings::default(), None, false);
    for line in log.split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let Some(text) = kernel_complaint(&line) else { continue };
        if in_report {
            findings.report.push(text.to_owned());
            in_report = findings.report.len() < MAX_REPORT_LINES
                && !REPORT_ENDS.iter().any(|end| text.starts_with(end));
        }
        if text.starts_with(STOCK_LINT) {
            stock_lint = Some(text.to_owned());
        } else if FAULT_HEADLINES.iter().any(|headline| text.starts_with(headline)) {
            match stock_lint.take().filter(|_| text.contains(LINT_FUNCTION)) {
                Some(lint) => findings.excused = Some(lint),
                None if findings.first_fault.is_some() => {}
                None => (findings.first_fault, in_report) = (Some(text.to_owned()), true),
            }
        } else if text.starts_with("hfi1: ") && REFUSALS.iter().any(|refusal| text.contains(refusal)) {
            findings.refused_parameter.get_or_insert_with(|| text.to_owned());
        }
    }
    Ok(findings)
}

/// The text of a line that the kernel itself printed as a warning or worse.
fn kernel_complaint(line: &str) -> Option<&str> {
    let (priority, rest) = line.strip_prefix('<')?.split_once(">[")?;
    let (_time, text) = rest.split_once("] ")?;
    (priority.parse::<u32>().ok()? <= KERN_WARNING).then(|| text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault_in(log: &str) -> Option<String> {
        examine(log.as_bytes()).unwrap().first_fault
    }

    #[test]
    fn each_kind_of_report_is_a_fault() {
        for (priority, text) in [
            (4, "WARNING: CPU: 1 PID: 97 at drivers/infiniband/hw/hfi1/pio.c:1234 sc_disable+0x1/0x2 [hfi1]"),
            (4, "WARNING: possible circular locking dependency detected"),
            (1, "BUG: kernel NULL pointer dereference, address: 0000000000000000"),
            (2, "kernel BUG at lib/list_debug.c:29!"),
            (4, "Oops: general protection fault, probably for non-canonical address 0x1: 0000 [#1]"),
            (0, "watchdog: BUG: soft lockup - CPU#0 stuck for 22s!"),
            (0, "Kernel panic - not syncing: sysrq triggered crash"),
        ] {
            assert_eq!(fault_in(&format!("<{priority}>[    9.000000] {text}\r\n")).as_deref(), Some(text));
        }
    }

    #[test]
    fn the_first_fault_is_kept() {
        let log = "<1>[ 1.0] BUG: first\n<0>[ 2.0] Kernel panic - not syncing\n";
        assert_eq!(fault_in(log).as_deref(), Some("BUG: first"));
    }

    #[test]
    fn a_report_runs_to_its_end_mark() {
        let log = "<4>[ 1.0] before\n<1>[ 1.1] BUG: a\n<4>[ 1.2] Call Trace:\n<6>[ 1.3] news\n\
                   <4>[ 1.4] ---[ end trace 0 ]---\n<1>[ 2.0] BUG: b\n<4>[ 2.1] after\n";
        assert_eq!(examine(log.as_bytes()).unwrap().report, ["Call Trace:", "---[ end trace 0 ]---"]);
    }

    #[test]
    fn what_processes_do_and_say_is_no_fault() {
        let log = "<6>[ 1.0] BUG:[97]: segfault at 0 ip 0000000000401000 sp 00007ffc error 4\n\
                   <6>[ 2.0] traps: a.out[98] general protection fault ip:401000 sp:7ffc error:0\n\
                   <12>[ 3.0] BUG: written to /dev/kmsg\n\
                   Kernel panic written to /dev/console\n\
                   <4>[ 4.0] Spectre V2 : WARNING: Unprivileged eBPF is enabled\n";
        assert_eq!(fault_in(log), None);
    }

    #[test]
    fn only_the_stock_drivers_own_format_lint_is_excused() {
        let lint = |event: &str| {
            format!(
                "<4>[ 5.1] Event {event} has double dereference in TP_printk: REC->sde->this_idx\n\
                 <4>[ 5.2] WARNING: kernel/trace/trace_events.c:420 at test_double_dereference.cold+0x3c\n"
            )
        };
        let stock = examine(lint("hfi1_txq_complete").as_bytes()).unwrap();
        assert!(stock.first_fault.is_none() && stock.excused.is_some());
        assert!(fault_in(&(lint("hfi1_txq_complete") + &lint("hfi1_new_event"))).is_some());
    }

    #[test]
    fn a_refused_parameter_is_found() {
        let findings = examine(&b"<3>[ 3.0] hfi1: `x' invalid for parameter `cu'\n"[..]).unwrap();
        assert_eq!(findings.refused_parameter.as_deref(), Some("hfi1: `x' invalid for parameter `cu'"));
    }
}
