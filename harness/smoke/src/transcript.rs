//! Reading what the job prints, as it comes.

use std::io::BufRead;
use std::time::Instant;

use crate::evidence::Status;
use crate::steps::{Step, Steps};
use crate::{Case, Verdict};

/// A step that has begun.
struct Running {
    start: Instant,
    /// The twin's status as the step began.
    before: Status,
    output: String,
}

impl Running {
    fn end(self, step: &Step, failure: Option<String>) -> Case {
        Case {
            name: step.name,
            failure,
            output: self.output.trim().to_owned(),
            elapsed: self.start.elapsed(),
        }
    }
}

impl Verdict {
    /// Reads the output of the job of `steps` to its end, and gives `announce` each step as it ends.
    pub fn read(steps: &Steps, output: impl BufRead, mut announce: impl FnMut(&Case)) -> Self {
        let mut verdict = Self { steps: steps.clone(), ..Self::default() };
        let mut running = None;
        let mut add = |verdict: &mut Self, case| {
            announce(&case);
            verdict.cases.push(case);
        };
        for line in output.split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line);
            if let Some(versions) = line.strip_prefix("@@ versions ") {
                verdict.versions = versions.to_owned();
            } else if let Some(status) = line.strip_prefix("@@ begin ") {
                running = Some(Running {
                    start: Instant::now(),
                    before: Status::parse(status),
                    output: String::new(),
                });
            } else if let Some((code, status)) =
                line.strip_prefix("@@ end ").and_then(|rest| rest.split_once(' '))
                && let Some((running, step)) = running.take().zip(steps.0.get(verdict.cases.len()))
            {
                let failure = match code {
                    "0" => missing_evidence(step, &running.before, &Status::parse(status)),
                    _ => Some(format!("exit code {code}")),
                };
                add(&mut verdict, running.end(step, failure));
            } else if let Some(running) = &mut running {
                running.output += &(line + "\n");
            }
        }
        if let Some((running, step)) = running.zip(steps.0.get(verdict.cases.len())) {
            add(&mut verdict, running.end(step, Some("the guest ended meanwhile".to_owned())));
        }
        verdict
    }
}

fn missing_evidence(step: &Step, before: &Status, after: &Status) -> Option<String> {
    let mut wanted = step.evidence.iter().flat_map(|&evidence| [(0, evidence), (1, evidence)]);
    wanted.find_map(|(hfi, (counter, least))| {
        let rise = after.rise(before, hfi, counter);
        (rise < least).then(|| format!("it has bypassed the device: {counter} of hfi1_{hfi} rose by {rise}"))
    })
}

#[cfg(test)]
mod tests {
    use hfi1_guest::{LoadedModule, Observations, PatchCoverage};
    use serde_json::Value;

    use super::*;

    fn status(counts: [u64; 2]) -> Value {
        let hfi = |count| {
            let names = Steps::default()
                .0
                .into_iter()
                .flat_map(|step| step.evidence)
                .map(|(counter, _)| (counter.to_string(), count));
            serde_json::json!({ "counters": names.collect::<Value>() })
        };
        serde_json::json!({ "hfis": counts.map(hfi) })
    }

    fn step(code: u8, counts: [u64; 2]) -> String {
        format!("@@ begin {}\nsaid <this>\n@@ end {code} {}\n", status([7; 2]), status(counts))
    }

    fn read(text: &str) -> Verdict {
        Verdict::read(&Steps::default(), format!("@@ versions Linux 1\n{text}").as_bytes(), |_| {})
    }

    #[test]
    fn only_all_steps_with_their_evidence_earn_the_sentence() {
        let good = step(0, [1 << 30; 2]);
        let sentence = read(&good.repeat(6)).sentence(&Observations::default(), None).unwrap();
        assert!(sentence.contains("with Linux 1: RC, UC and UD verbs, PSM2, "), "{sentence}");
        assert_eq!(read(&good.repeat(5)).sentence(&Observations::default(), None), None);
        for (bad, failure) in [
            (step(3, [1 << 30; 2]), "exit code 3"),
            (step(0, [1 << 30, 7]), "mad_packets of hfi1_1 rose by 0"),
            ("@@ begin \n@@ end 0 \n".to_owned(), "bypassed the device"),
            ("@@ begin \n".to_owned(), "the guest ended"),
        ] {
            let verdict = read(&(good.repeat(5) + &bad));
            assert!(verdict.cases[5].to_string().contains(failure), "{}", verdict.cases[5]);
            assert_eq!(verdict.sentence(&Observations::default(), None), None);
        }
    }

    #[test]
    fn the_sentence_names_the_allowed_warnings_and_only_the_modules_that_were_loaded() {
        let verdict = read(&step(0, [1 << 30; 2]).repeat(6));
        assert!(
            verdict
                .sentence(&Observations::default(), None)
                .unwrap()
                .ends_with(" passed with no kernel warning.")
        );
        let module = |name: &str, srcversion: Option<&str>| LoadedModule {
            name: name.into(),
            srcversion: srcversion.map(Into::into),
            sha256: "0123456789abcdef".repeat(4),
        };
        let observed = Observations {
            allowed_warnings: vec!["sc_free".parse().unwrap()],
            loaded_modules: vec![module("hfi1", Some("A1B2")), module("rdmavt", None)],
            unused_modules: vec!["ib_srp".into()],
            ..Observations::default()
        };
        let sentence = verdict.sentence(&observed, None).unwrap();
        let modules = "with a rebuilt hfi1.ko (srcversion A1B2), a rebuilt rdmavt.ko (no srcversion, SHA-256 0123456789ab), Linux";
        assert!(sentence.contains(modules), "{sentence}");
        assert!(
            sentence.ends_with(" passed, though the kernel gave the allowed warning \"sc_free\"."),
            "{sentence}"
        );
    }

    #[test]
    fn the_sentence_claims_only_the_chosen_steps_and_counts_the_changed_lines() {
        let verdict = Verdict::read(&"psm2".parse().unwrap(), step(0, [1 << 30; 2]).as_bytes(), |_| {});
        let patch = PatchCoverage { ran: 2, missed: vec![Default::default()], without_code: Vec::new() };
        let sentence = verdict.sentence(&Observations::default(), Some(&patch)).unwrap();
        assert!(
            sentence.ends_with(": PSM2 passed with no kernel warning; 2 of 3 changed lines ran."),
            "{sentence}"
        );
    }

    #[test]
    fn junit_has_the_failures_and_the_steps_that_were_not_reached() {
        let mut verdict = read(&step(3, [0; 2]));
        verdict.note_guest(Some("BUG: a".to_owned()));
        let xml = verdict.junit(&[]);
        assert_eq!(
            ["<testcase ", "<failure ", "<skipped"].map(|tag| xml.matches(tag).count()),
            [7, 2, 5],
            "{xml}"
        );
        assert!(xml.contains("said &lt;this&gt;"), "{xml}");
    }
}
