//! The verdict on one guest, from what its session saw and what its kernel logged.

use hfi1_kernel::Findings;

use crate::error::{Error, Result};
use crate::outcome::Outcome;

/// The kernel's messages often hold the cause of what the session saw. Only a run with all of them can pass.
pub(crate) fn judge(seen_by_session: Result<Outcome>, findings: Findings) -> Result<Outcome> {
    if let Some(report) = findings.report {
        let is_failed_boot = matches!(seen_by_session, Err(Error::Boot(_)))
            && (report.is_about_init() || report.is_stray_breakpoint());
        return if is_failed_boot {
            Err(Error::Boot(report.headline))
        } else {
            Ok(Outcome::KernelBug(report))
        };
    }
    let unfinished =
        (!findings.has_end_mark).then(|| "the console fell silent before the job ended".to_owned());
    match (seen_by_session, findings.refused_parameter, findings.loss.or(unfinished)) {
        (Err(Error::Boot(_)), Some(refusal), _) => Err(Error::RefusedParameter(refusal)),
        (Ok(Outcome::Exited(code)), _, Some(cause)) => Err(Error::MessagesLost { code, cause }),
        (seen_by_session, _, _) => seen_by_session,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exit_code(seen_by_session: Result<Outcome>, change: impl Fn(&mut Findings)) -> u8 {
        let mut findings = Findings::default();
        findings.has_end_mark = true;
        change(&mut findings);
        judge(seen_by_session, findings).map_or_else(|error| error.exit_code(), |outcome| outcome.exit_code())
    }

    #[test]
    fn a_kernel_report_outranks_all_else() {
        for seen in [Ok(Outcome::Exited(0)), Ok(Outcome::TimedOut), Err(Error::JobLost)] {
            assert_eq!(exit_code(seen, |findings| findings.report = Some(Default::default())), 123);
        }
    }

    #[test]
    fn a_boot_that_loses_its_init_or_meets_a_stray_breakpoint_has_no_verdict() {
        for (headline, code) in [
            ("Kernel panic - not syncing: Attempted to kill init! exitcode=0x00000100", 125),
            ("Oops: int3: 0000 [#1] PREEMPT SMP NOPTI", 125),
            ("Oops: divide error: 0000 [#1] PREEMPT SMP NOPTI", 123),
        ] {
            let report = crate::KernelReport { headline: headline.to_owned(), lines: Vec::new() };
            let panic = |findings: &mut Findings| findings.report = Some(report.clone());
            assert_eq!(exit_code(Err(Error::Boot("it stopped".to_owned())), panic), code);
            assert_eq!(exit_code(Err(Error::JobLost), panic), 123);
        }
    }

    #[test]
    fn a_refused_parameter_counts_only_if_it_stopped_the_boot() {
        let refuse = |findings: &mut Findings| findings.refused_parameter = Some("invalid".to_owned());
        assert_eq!(exit_code(Err(Error::Boot("modprobe".to_owned())), refuse), 2);
        assert_eq!(exit_code(Ok(Outcome::Exited(7)), refuse), 7);
    }

    #[test]
    fn a_run_that_may_have_lost_messages_does_not_pass() {
        assert_eq!(exit_code(Ok(Outcome::Exited(0)), |_| {}), 0);
        assert_eq!(exit_code(Ok(Outcome::Exited(0)), |findings| findings.loss = Some(String::new())), 125);
        assert_eq!(exit_code(Ok(Outcome::Exited(0)), |findings| findings.has_end_mark = false), 125);
        assert_eq!(exit_code(Ok(Outcome::TimedOut), |findings| findings.has_end_mark = false), 124);
    }
}
