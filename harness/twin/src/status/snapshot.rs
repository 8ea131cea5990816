//! What `hfi1-sim status` shows. The names are the keys of its JSON.

use serde::{Deserialize, Serialize};

use super::waits_for::WaitsFor;

/// The state of a twin at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub(crate) time_s: f64,
    pub(crate) hfis: Vec<Hfi>,
    /// The faults that are not over, in words.
    pub(crate) faults: Vec<String>,
}

impl Status {
    /// Adds the HFIs of another part of the fabric.
    pub(crate) fn include(&mut self, other: Self) {
        self.hfis.extend(other.hfis);
        // The names differ only in their numbers.
        self.hfis.sort_by(|a, b| (a.name.len(), &a.name).cmp(&(b.name.len(), &b.name)));
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hfi {
    pub(crate) name: String,
    pub(crate) port: String,
    pub(crate) lid: u16,
    pub(crate) frozen: bool,
    pub(crate) link_credits: Vec<Lane>,
    pub(crate) send_contexts: Vec<SendContext>,
    pub(crate) engines: Vec<Engine>,
    pub(crate) receive_contexts: Vec<ReceiveContext>,
    /// The HFI's counters, as in `counters.json`.
    pub(crate) counters: serde_json::Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lane {
    pub(crate) vl: u8,
    pub(crate) free_blocks: u32,
}

/// What contexts and engines have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Activity {
    pub(crate) number: usize,
    /// What the context or engine waits for, or `None` if it has nothing to do.
    pub(crate) waits_for: Option<String>,
    /// A word for the kind of wait, which stays when the text changes.
    pub(crate) waits_for_kind: Option<String>,
    pub(crate) last_header: Option<String>,
}

impl Activity {
    pub(super) fn new(number: usize, waits_for: Option<WaitsFor>, last_header: Option<String>) -> Self {
        let waits_for_kind = waits_for.as_ref().map(|cause| <&str>::from(cause).to_owned());
        Self { number, waits_for: waits_for.map(|cause| cause.to_string()), waits_for_kind, last_header }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SendContext {
    #[serde(flatten)]
    pub(crate) activity: Activity,
    pub(crate) credits: usize,
    pub(crate) free_credits: usize,
    /// Freed, but not yet in the credit word.
    pub(crate) unreported_credits: u64,
    pub(crate) threshold: u64,
    pub(crate) credit_interrupt: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Ring {
    pub(crate) head: usize,
    pub(crate) tail: usize,
    pub(crate) entries: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Engine {
    #[serde(flatten)]
    pub(crate) activity: Activity,
    pub(crate) descriptors: Ring,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReceiveContext {
    #[serde(flatten)]
    pub(crate) activity: Activity,
    pub(crate) headers: Ring,
    pub(crate) eager_buffers: Ring,
    pub(crate) overflows: u64,
}
