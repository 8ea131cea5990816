//! A recording that has been checked from end to end.

use std::io::{BufRead, Read, Seek, SeekFrom};

use hfi1_model::Setup;

use crate::error::Error;
use crate::format::Format;
use crate::format_1;
use crate::steps::Steps;

/// A recording in which no damage was found.
pub struct Recording<R> {
    /// What was simulated.
    pub setup: Setup,
    /// The release of hfi1-sim that made it.
    pub release: String,
    file: R,
    /// How many bytes of the file were checked. A twin that still runs adds more.
    file_bytes: u64,
}

impl<R: BufRead + Seek> Recording<R> {
    /// Reads the whole file once, so that damage is refused before a replay has done anything.
    pub fn open(mut file: R) -> Result<Self, Error> {
        let file_bytes = file.seek(SeekFrom::End(0))?;
        let mut steps = steps_of(&mut file, file_bytes)?;
        while steps.next()?.is_some() {}
        let format = steps.format();
        let ending = steps.ending();
        let setup = steps.setup.clone();
        let release = steps.release.clone();
        drop(steps);
        if format == Format::One {
            format_1::check(&mut file, file_bytes, ending)?;
        }
        Ok(Self { setup, release, file, file_bytes })
    }

    pub(crate) fn steps(&mut self) -> Result<Steps<'_>, Error> {
        steps_of(&mut self.file, self.file_bytes)
    }
}

fn steps_of(file: &mut (impl BufRead + Seek), file_bytes: u64) -> Result<Steps<'_>, Error> {
    file.rewind()?;
    Steps::open(Read::take(file, file_bytes))
}
