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

/// Unpacks a `.tar.xz` into `folder`. `xz` gives the command for that program.
pub(crate) fn unpack_xz(
    xz: impl Fn() -> Command,
    archive: &Path,
    what: &str,
    folder: &Path,
    interrupt: &Interrupt,
) -> Result<()> {
    let xz = |arguments: [&str; 3]| {
        let mut command = xz();
        command.args(arguments).arg(archive);
        command
    };
    let listing = process::run(xz(["--robot", "--list", "--"]), interrupt)?;
    // The totals are of streams, blocks, compressed bytes and uncompressed bytes.
    let bytes =
        listing.iter().find_map(|line| line.strip_prefix("totals\t")?.split('\t').nth(3)?.parse().ok());
    read_tar(
        xz(["--decompress", "--stdout", "--threads=0"]),
        what,
        bytes.unwrap_or_default(),
        interrupt,
        |mut member| member.unpack_in(folder).map(drop).on_file("unpack into", folder),
    )
}
