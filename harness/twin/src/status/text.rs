//! A status in words. Contexts and engines that have never done anything are only counted.

use std::fmt::{self, Display, Formatter};

use super::snapshot::{Activity, Hfi, Ring, Status};

impl Display for Status {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "At {:.6} s of model time", self.time_s)?;
        self.faults.iter().try_for_each(|fault| write!(f, "\n  {fault}"))?;
        self.hfis.iter().try_for_each(|hfi| write!(f, "\n\n{hfi}"))
    }
}

impl Display for Hfi {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: LID {}, the port is {}", self.name, self.lid, self.port)?;
        if self.frozen {
            write!(f, "\n  The chip is frozen")?;
        }
        let lanes: Vec<_> =
            self.link_credits.iter().map(|lane| format!("VL{} {}", lane.vl, lane.free_blocks)).collect();
        if !lanes.is_empty() {
            write!(f, "\n  Link credits: {}", lanes.join(", "))?;
        }
        let send_contexts = self.send_contexts.iter().map(|context| {
            let free = context.free_credits;
            let all = context.credits;
            let unreported = context.unreported_credits;
            let figures = format!(
                "{free} of {all} credits free, {unreported} unreported, threshold {}",
                context.threshold
            );
            (&context.activity, figures)
        });
        let engines = self
            .engines
            .iter()
            .map(|engine| (&engine.activity, format!("descriptors {}", engine.descriptors)));
        let receive_contexts = self.receive_contexts.iter().map(|context| {
            let headers = context.headers;
            let eager = context.eager_buffers;
            (
                &context.activity,
                format!("headers {headers}; eager buffers {eager}; {} overflows", context.overflows),
            )
        });
        let unused = [
            list(f, "Send context", send_contexts)?,
            list(f, "SDMA engine", engines)?,
            list(f, "Receive context", receive_contexts)?,
        ];
        match unused {
            [0, 0, 0] => Ok(()),
            [send, engines, receive] => {
                write!(
                    f,
                    "\n  Set up and never used: {send} send contexts, {engines} engines, {receive} receive contexts"
                )
            }
        }
    }
}

/// Writes a line for each part that has been used, and returns the number of the others.
fn list<'a>(
    f: &mut Formatter<'_>,
    kind: &str,
    parts: impl Iterator<Item = (&'a Activity, String)>,
) -> Result<usize, fmt::Error> {
    let mut unused = 0;
    for (Activity { number, waits_for, last_header, .. }, figures) in parts {
        if waits_for.is_none() && last_header.is_none() {
            unused += 1;
            continue;
        }
        write!(f, "\n  {kind} {number}: {figures}")?;
        waits_for.iter().try_for_each(|cause| write!(f, "\n      waits for {cause}"))?;
        last_header.iter().try_for_each(|header| write!(f, "\n      last header {header}"))?;
    }
    Ok(unused)
}

impl Display for Ring {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "head {} tail {} of {}", self.head, self.tail, self.entries)
    }
}
