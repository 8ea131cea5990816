//! Reading large packages and archives as they are decompressed.

use std::io::{self, BufReader, PipeReader};
use std::path::Path;
use std::process::Command;

use crate::error::{IoContext, Result};
use crate::process::{self, Child, Interrupt};
use crate::progress::Step;

/// A file or a folder of an archive.
pub(crate) type Member<'a> = tar::Entry<'a, BufReader<PipeReader>>;

/// The value of a field of a package's control file, which is empty if the field is missing.
pub(crate) fn package_field(deb: &Path, field: &str, interrupt: &Interrupt) -> Result<String> {
    let mut command = Command::new("dpkg-deb");
    command.arg("--field").arg(deb).arg(field);
    Ok(process::run(command, interrupt)?.concat())
}

/// Gives `take` each member of the tar archive that `command` prints, which has about `bytes` bytes.
pub(crate) fn read_tar(
    mut command: Command,
    what: &str,
    bytes: u64,
    interrupt: &Interrupt,
    mut take: impl FnMut(Member) -> Result<()>,
) -> Result<()> {
    let step = Step::bar(&format!("Unpacking {what}"));
    let program = process::name_of(&command);
    let (reader, writer) = process::large_pipe()?;
    command.stdout(writer);
    let child = Child::spawn(command)?;
    let mut archive = tar::Archive::new(BufReader::with_capacity(process::LARGE_PIPE_BYTES, reader));
    for member in archive.entries().trying_to("read an archive")? {
        interrupt.check()?;
        let member = member.trying_to("read an archive")?;
        step.set_percent(100 * member.raw_file_position() / bytes.max(1));
        take(member)?;
    }
    // The program must be able to write the padding that ends the archive.
    io::copy(&mut archive.into_inner(), &mut io::sink()).trying_to("read an archive")?;
    child.finish(program).map(drop)
}
