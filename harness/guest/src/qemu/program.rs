//! Choosing a QEMU that has a vfio-user client.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cache::{Cache, Kind};
use crate::debian::{Apt, Depot, Suite, Sysroot};
use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::process::{self, Interrupt};

const PROGRAM: &str = "qemu-system-x86_64";
const PACKAGE: &str = "qemu-system-x86";
const OLDEST_VERSION: [u32; 3] = [10, 1, 1];

#[derive(Debug)]
pub(crate) enum Qemu {
    Installed {
        program: PathBuf,
        /// What `--version` prints.
        banner: String,
    },
    Fetched(Sysroot),
}

impl Qemu {
    /// The QEMU that is `named`, or else a suitable one on the PATH, or else Debian's backport.
    pub(crate) fn choose(named: Option<&Path>, depot: &mut Depot) -> Result<Self> {
        let Depot { cache, apt, interrupt } = depot;
        match Self::installed(named.unwrap_or(Path::new(PROGRAM)), interrupt) {
            Err(Error::UnsuitableQemu { .. }) if named.is_none() => Self::fetch(cache, apt),
            chosen => chosen,
        }
    }

    fn installed(program: &Path, interrupt: &Interrupt) -> Result<Self> {
        let unsuitable = |problem: String| Error::UnsuitableQemu { program: program.to_owned(), problem };
        let ask = |arguments: &[&str]| {
            let mut command = Command::new(program);
            command.args(arguments);
            process::run(command, interrupt).map(|lines| lines.join("\n")).map_err(|error| match error {
                Error::Spawn { cause, .. } => unsuitable(format!("cannot be started: {cause}")),
                Error::Tool { details, .. } => unsuitable(format!("failed ({details})")),
                other => other,
            })
        };
        let banner = ask(&["--version"])?;
        check_version(&banner).map_err(unsuitable)?;
        if !ask(&["-device", "help"])?.contains("\"vfio-user-pci\"") {
            return Err(unsuitable("was built without vfio-user-pci".to_owned()));
        }
        Ok(Self::Installed { program: program.to_owned(), banner })
    }

    fn fetch(cache: &Cache, apt: &mut Apt) -> Result<Self> {
        let entry = cache.entry(Kind::Qemu, &[PACKAGE], |workspace| {
            let debs = apt.download("QEMU", Suite::Backports, &[PACKAGE])?;
            apt.unpack("QEMU", &debs, &workspace.entry)
        })?;
        Ok(Self::Fetched(Sysroot(entry)))
    }

    /// Text that changes when this QEMU does. The version stands in for a QEMU behind a wrapper script.
    pub(crate) fn identity(&self) -> Result<String> {
        match self {
            Self::Installed { program, banner } => {
                let file = which::which(program).map_err(io::Error::other).on_file("find", program)?;
                Ok(files::stamp(file)? + banner)
            }
            Self::Fetched(sysroot) => files::stamp(sysroot.0.join(Kind::Qemu.marker_file())),
        }
    }

    pub(super) fn command(&self) -> Command {
        match self {
            Self::Installed { program, .. } => Command::new(program),
            Self::Fetched(sysroot) => {
                let mut command = sysroot.command(&format!("usr/bin/{PROGRAM}"));
                command.env("QEMU_MODULE_DIR", sysroot.libraries().join("qemu"));
                for firmware in ["usr/share/qemu", "usr/share/seabios"] {
                    command.arg("-L").arg(sysroot.0.join(firmware));
                }
                command
            }
        }
    }
}

/// Reads `QEMU emulator version 10.0.2 (Debian ...)`, and says what is wrong with it.
fn check_version(banner: &str) -> Result<(), String> {
    let version = banner.strip_prefix("QEMU emulator version ").ok_or("is not a QEMU system emulator")?;
    let version = version.split_whitespace().next().unwrap_or_default();
    let numbers: Vec<u32> = version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
    if numbers[..] < OLDEST_VERSION[..] {
        Err(format!("is QEMU {version}, which is too old"))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        let accepts = |version| check_version(&format!("QEMU emulator version {version} (Debian)")).is_ok();
        assert_eq!(["10.1.1", "10.1.10", "10.2.0-rc1", "11.0.0"].map(accepts), [true; 4]);
        assert_eq!(["7.2.19", "9.2.4", "10.0.11", "10.1.0"].map(accepts), [false; 4]);
    }

    #[test]
    fn an_unsuitable_qemu_is_refused_with_the_reason() {
        let folder = tempfile::tempdir().unwrap();
        let verdict = |version: &str, device: &str| {
            let mock = folder.path().join(format!("{version}-{device}"));
            let script = format!("#!/bin/sh\necho 'QEMU emulator version {version} \"{device}\"'\n");
            // Were it written by this process, another test's fork could hold it open, and so busy.
            let install = ["-c", r#"printf %s "$0" > "$1" && chmod +x "$1""#, &script];
            assert!(Command::new("sh").args(install).arg(&mock).status().unwrap().success());
            Qemu::installed(&mock, &Interrupt::default()).map_err(|error| error.to_string())
        };
        assert!(verdict("10.1.1", "vfio-user-pci").is_ok());
        assert!(verdict("10.1.0", "vfio-user-pci").unwrap_err().contains("is QEMU 10.1.0, which is too old"));
        assert!(verdict("11.0.0", "vfio-pci").unwrap_err().contains("built without vfio-user-pci"));
    }

    #[test]
    fn a_missing_or_foreign_program_is_answered_with_the_remedy() {
        for program in ["/no/such/qemu", "true"] {
            let error = Qemu::installed(Path::new(program), &Interrupt::default()).unwrap_err();
            assert!(error.to_string().contains("10.1.1 or later"), "{error}");
        }
    }
}
