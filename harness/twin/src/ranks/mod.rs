//! One run in several processes. Each is a rank: a twin with some of the guests and a part of the fabric.
//!
//! Rank 0 leads. It has the first guest, the results and the verdict, and takes the requests of `status` and `fault`.
//! Nothing here knows how a [`Letter`] travels; `hfi1-sim-mpi` gives them to MPI.

mod agreement;
mod guests;
mod letter;
mod message;
mod outbox;
mod post;
mod rank;
mod requests;
mod results;
mod stream;
#[cfg(test)]
mod tests;
mod uplink;

pub use self::letter::{Letter, Tag};
pub use self::message::Trouble;
pub use self::post::{Post, RELEASE, host_name};
pub(crate) use self::rank::Rank;
pub(crate) use self::results::RankResults;
pub(crate) use self::uplink::Uplink;
