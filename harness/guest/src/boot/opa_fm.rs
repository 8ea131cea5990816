//! The part of a boot that waits for opa-fm.

use super::Boot;
use super::shell::{InitShell, words};
use crate::error::{Error, Result};
use crate::scripts::GuestScript;

const OPA_FM_COMPLAINTS: &str = "grep -hE 'WARN|ERROR|FATAL' /var/log/syslog /var/log/opa-fm.out | tail -n 5";

impl Boot<'_, '_> {
    /// opa-fm answers for a port only once the sweep that activated it has ended.
    pub(super) fn await_administrator(&mut self) -> Result<()> {
        self.shell.enter_stage("Waiting for opa-fm to know every HFI");
        let (hfis, limit) = (self.node.run.hfis * self.node.run.nodes() as usize, self.port_wait());
        let knows_all = |shell: &mut InitShell| {
            let answer = shell.try_run(words!["/usr/sbin/opasaquery", "-t", "fi", "-o", "lid"])?;
            Ok(answer.code == 0 && answer.output.iter().filter(|line| line.starts_with("0x")).count() >= hfis)
        };
        if self.shell.poll(limit, knows_all)? {
            self.shell.enter_stage("Waiting for opa-fm to poll the counters");
            return self.shell.run(words![GuestScript::AWAIT_COUNTERS.path()]).map(drop);
        }
        self.fail_unless_faulty(format!("opa-fm did not list all {hfis} HFIs in {} s", limit.as_secs()))
    }

    /// Adds opa-fm's last complaints to the `error` of ports that have not come up.
    pub(super) fn with_managers_log(&mut self, error: Error) -> Error {
        match (error, self.node.run.starts_opa_fm && self.node.name.is_first()) {
            (Error::Boot(reason), true) => {
                let said = self.shell.try_run(words!["sh", "-c", OPA_FM_COMPLAINTS]).map(|said| said.output);
                Error::Boot([vec![reason], said.unwrap_or_default()].concat().join("\n  "))
            }
            (error, _) => error,
        }
    }
}
