//! One process's share of a run.

use std::sync::{Arc, Mutex};

use hfi1_guest::exit_code::TWIN_FAILED;
use hfi1_model::parts::Partition;

use super::post::Post;
use crate::error::Error;

/// A rank that knows which guests and switches are its own. Clones share it.
#[derive(Clone)]
pub(crate) struct Rank {
    pub(super) post: Post,
    partition: Arc<Partition>,
    /// Is held while the leader has a request answered, so that all ranks get faults in the same order.
    pub(super) turn_to_ask: Arc<Mutex<()>>,
}

impl Rank {
    pub(super) fn new(post: Post, partition: Partition) -> Self {
        Self { post, partition: Arc::new(partition), turn_to_ask: Arc::default() }
    }

    pub(crate) fn number(&self) -> usize {
        self.post.outbox().own_rank
    }

    pub(crate) fn leads(&self) -> bool {
        self.post.leads()
    }

    pub(crate) fn partition(&self) -> &Partition {
        &self.partition
    }

    pub(crate) fn has_guest(&self, guest: usize) -> bool {
        self.partition.of_host(guest) == self.number()
    }

    /// Ends the run on all ranks, because this one's twin has failed.
    pub(crate) fn fail(&self, error: &Error) {
        self.post.fail(TWIN_FAILED, error);
    }
}
