//! Outputs whose paths lead through a folder that a job can write to.

use std::path::{self, Path, PathBuf};

use super::{OutputError, OutputKind, Problem};

/// Refuses an `output` whose path follows a link from within the `shares` to outside them. An earlier job may have put
/// that link in the place of a folder or a file.
pub fn refuse_link_out_of_shares(
    output: &Path,
    kind: OutputKind,
    shares: &[PathBuf],
) -> Result<(), OutputError> {
    let shares: Vec<_> = shares.iter().flat_map(|share| share.canonicalize()).collect();
    let is_shared = |path: &Path| {
        path.canonicalize().is_ok_and(|real| shares.iter().any(|share| real.starts_with(share)))
    };
    let absolute: PathBuf =
        path::absolute(output).map_err(|cause| OutputError::io(output, kind, cause))?.components().collect();
    let leads_out =
        |step: &&Path| step.is_symlink() && step.parent().is_some_and(is_shared) && !is_shared(step);
    absolute.ancestors().find(leads_out).map_or(Ok(()), |link| Err(Problem::LinkOutOfShare.with(link, kind)))
}
