//! The XML that CI systems read.

use quick_junit::{Report, TestCase, TestSuite};

/// A document with one suite.
pub fn junit_document(suite: &str, cases: impl IntoIterator<Item = TestCase>) -> String {
    let mut suite = TestSuite::new(suite);
    suite.add_test_cases(cases);
    let mut report = Report::new("hfi1-sim");
    report.add_test_suite(suite);
    let xml = report.to_string().expect("memory takes all that is written");
    // quick-junit removes the control characters that XML forbids, but not these two.
    xml.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
