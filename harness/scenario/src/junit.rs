//! Reports in the XML that CI systems read.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus};

use crate::{Report, Verdict};

/// One suite, with a case for each of `reports`.
pub fn junit(reports: &[Report]) -> String {
    hfi1_report::junit_document("scenarios", reports.iter().map(case))
}

fn case(report: &Report) -> TestCase {
    let (mut status, message) = match &report.verdict {
        Verdict::Passed(_) => (TestCaseStatus::success(), None),
        Verdict::Skipped(reason) => (TestCaseStatus::skipped(), Some(reason)),
        Verdict::Failed(cause) | Verdict::Stuck(cause) => {
            (TestCaseStatus::non_success(NonSuccessKind::Failure), Some(cause))
        }
        Verdict::Broken(cause) => (TestCaseStatus::non_success(NonSuccessKind::Error), Some(cause)),
    };
    if let Some(message) = message {
        status.set_message(message.as_str());
    }
    let mut case = TestCase::new(report.name.as_str(), status);
    case.set_classname("scenario").set_time(report.elapsed);
    if let Verdict::Passed(checks) = report.verdict {
        case.set_assertions(checks as usize);
    }
    if !report.output.is_empty() {
        case.set_system_out(report.output.as_str());
    }
    if !report.idle_faults.is_empty() {
        case.set_system_err(report.idle_faults.join("\n"));
    }
    case
}
