//! A file for JUnit XML, made before the tests so that a wrong path costs no time.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::failure::Failure;

pub(crate) struct JunitFile(PathBuf, File);

impl JunitFile {
    pub(crate) fn create(path: &Path) -> Result<Self, Failure> {
        let file = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| File::create(path));
        Ok(Self(path.to_owned(), file.map_err(|cause| unwritable(path, cause))?))
    }

    pub(crate) fn fill(self, write: impl FnOnce(File) -> io::Result<()>) -> Result<(), Failure> {
        write(self.1).map_err(|cause| unwritable(&self.0, cause))
    }
}

fn unwritable(path: &Path, cause: io::Error) -> Failure {
    Failure::input(format_args!("cannot write {path:?}: {cause}; give --junit a file that you may write to"))
}
