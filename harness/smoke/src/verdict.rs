//! The results: a line for each step, JUnit, and a sentence for a commit message.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use hfi1_guest::{Observations, PatchCoverage};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus};

use crate::steps::Steps;

/// How many lines of a failed step's output are shown with it.
const LAST_LINES: usize = 12;

/// How one step went. It is shown as a line, and after a failure with the end of its output.
pub struct Case {
    pub(crate) name: &'static str,
    pub(crate) failure: Option<String>,
    pub(crate) output: String,
    pub(crate) elapsed: Duration,
}

impl Display for Case {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(failure) = &self.failure else {
            return write!(f, "ok    {:13}{:6.1} s", self.name, self.elapsed.as_secs_f64());
        };
        write!(f, "FAIL  {}: {failure}", self.name)?;
        let mut last = self.output.lines().skip(self.output.lines().count().saturating_sub(LAST_LINES));
        last.try_for_each(|line| write!(f, "\n      {line}"))
    }
}

/// How the test went.
#[derive(Default)]
pub struct Verdict {
    pub(crate) steps: Steps,
    pub(crate) versions: String,
    pub(crate) cases: Vec<Case>,
    /// What went wrong beside the steps, such as a warning of the kernel.
    pub(crate) trouble: Option<String>,
}

impl Verdict {
    /// The steps that were chosen.
    pub fn steps(&self) -> &Steps {
        &self.steps
    }

    /// Takes note of how the guest ended.
    pub fn note_guest(&mut self, trouble: Option<String>) {
        self.trouble = trouble;
    }

    /// What a commit message may claim, if all went well.
    pub fn sentence(&self, observed: &Observations, patch: Option<&PatchCoverage>) -> Option<String> {
        let passed = self.cases.iter().filter(|case| case.failure.is_none()).count();
        if passed != self.steps.0.len() || self.trouble.is_some() {
            return None;
        }
        let mut covered: Vec<_> = self.steps.0.iter().map(|step| step.covers).collect();
        let last = covered.pop()?;
        let covered = match covered.len() {
            0 => last.to_owned(),
            _ if passed == Steps::all().0.len() => format!("all {passed} steps of its suite"),
            _ => format!("{} and {last}", covered.join(", ")),
        };
        let changed_lines = patch.map(|patch| format!("; {patch}")).unwrap_or_default();
        let rebuilt: String =
            observed.loaded_modules.iter().map(|module| format!("a rebuilt {module}, ")).collect();
        let allowed: Vec<_> = observed.allowed_warnings.iter().map(|text| format!("\"{text}\"")).collect();
        let warnings = match &allowed[..] {
            [] => " with no kernel warning".to_owned(),
            [text] => format!(", though the kernel gave the allowed warning {text}"),
            texts => format!(", though the kernel gave the allowed warnings {}", texts.join(" and ")),
        };
        Some(format!(
            "Tested on hfi1-sim {}, a model of the HFI 100, with {rebuilt}{}: {covered} passed{warnings}{changed_lines}.",
            env!("CARGO_PKG_VERSION"),
            self.versions,
        ))
    }

    /// JUnit XML with a case for each step, and one for the guest as a whole, which carries the `remarks`.
    pub fn junit(&self, remarks: &[String]) -> String {
        let status = |failure: &Option<String>| {
            let Some(failure) = failure else { return TestCaseStatus::success() };
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message(failure.lines().next().unwrap_or_default()).set_description(failure.as_str());
            status
        };
        let ran = self.cases.iter().map(|ran| {
            let mut case = TestCase::new(ran.name, status(&ran.failure));
            case.set_time(ran.elapsed).set_system_out(ran.output.as_str());
            case
        });
        let skipped = self.steps.0[self.cases.len()..]
            .iter()
            .map(|step| TestCase::new(step.name, TestCaseStatus::skipped()));
        let mut guest = TestCase::new("guest", status(&self.trouble));
        if !remarks.is_empty() {
            guest.set_system_err(remarks.join("\n"));
        }
        let mut cases: Vec<_> = ran.chain(skipped).chain([guest]).collect();
        for case in &mut cases {
            case.set_classname("smoke");
        }
        hfi1_report::junit_document("smoke", cases)
    }
}
