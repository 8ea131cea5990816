//! A folder with all that gdb needs to attach to the first guest: gdb itself, a script, symbols, source and a socket.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use hfi1_kernel::VMLINUX;
use tempfile::TempDir;

use crate::cache::Kind;
use crate::debian::{Depot, Suite, Sysroot};
use crate::error::{Error, IoContext, Result};
use crate::progress::Step;
use crate::symbols::{Packing, SymbolFile};
use crate::{files, shell};

const PACKAGE: &str = "gdb";
const SCRIPT: &str = "attach.py";

pub(crate) struct Debugger {
    folder: TempDir,
    /// Where QEMU's stub is to take gdb's connection. Only this user can reach it.
    pub(crate) listener: UnixListener,
}

impl Debugger {
    /// `trees` are the folders that gdb looks for sources in, in this order.
    pub(crate) fn prepare(depot: &mut Depot, symbol_files: &[SymbolFile], trees: &[PathBuf]) -> Result<Self> {
        let Depot { cache, apt, .. } = depot;
        let entry = cache.entry(Kind::Gdb, &[PACKAGE], |workspace| {
            let debs = apt.download("gdb", Suite::Stable, &[PACKAGE])?;
            apt.unpack("gdb", &debs, &workspace.entry)
        })?;

        let _step = Step::spinner("Laying out the symbols for gdb");
        let folder = files::private_folder()?;
        let top = files::absolute(folder.path())?;
        for file in symbol_files {
            place(file, &top)?;
        }
        for (index, tree) in trees.iter().enumerate() {
            files::symlink(tree, top.join(format!("source-{index}")))?;
        }
        files::write(top.join(SCRIPT), include_str!("../scripts/attach.py"))?;
        files::write(top.join("gdb"), launcher(&Sysroot(entry), &top.join(SCRIPT))?)?;
        files::set_mode(top.join("gdb"), 0o755)?;
        let socket = top.join("socket");
        let listener = UnixListener::bind(&socket).map_err(|_| Error::SocketPath(socket))?;
        Ok(Self { folder, listener })
    }

    /// The shell command that attaches. It takes gdb's own arguments.
    pub(crate) fn command(&self) -> String {
        shell::display([self.folder.path().join("gdb").as_os_str()])
    }
}

/// Puts `file` into `folder` under the name that the script expects.
fn place(file: &SymbolFile, folder: &Path) -> Result<()> {
    let is_kernel = file.name == VMLINUX;
    let path = folder.join(if is_kernel { VMLINUX.to_owned() } else { format!("{}.ko", file.name) });
    match file.packing {
        Packing::Zstd => File::open(&file.path)
            .and_then(|packed| zstd::stream::copy_decode(packed, File::create(&path)?))
            .on_file("write", &path),
        Packing::Plain => {
            // Without the kernel's types the script cannot find the modules.
            if is_kernel {
                file.read()?.check().map_err(|cause| file.unusable(cause))?;
            }
            files::symlink(&file.path, path)
        }
    }
}

/// A shell script that starts the fetched gdb, with its own Python, on `script`.
fn launcher(sysroot: &Sysroot, script: &Path) -> Result<Vec<u8>> {
    let mut gdb = sysroot.command("usr/bin/gdb");
    gdb.arg("--data-directory").arg(sysroot.0.join("usr/share/gdb")).args(["--quiet", "-x"]).arg(script);
    let mut text = b"#!/bin/sh\nunset PYTHONPATH\n".to_vec();
    for (name, folder) in
        [("PYTHONHOME", sysroot.0.join("usr")), ("GCONV_PATH", sysroot.libraries().join("gconv"))]
    {
        text.extend(
            [format!("export {name}=").as_bytes(), &shell::join([folder.as_os_str()])?, b"\n"].concat(),
        );
    }
    // The cache's entries never change.
    text.extend(b"export PYTHONDONTWRITEBYTECODE=1\n");
    text.extend(shell::join([OsStr::new("exec"), gdb.get_program()].into_iter().chain(gdb.get_args()))?);
    text.extend(b" \"$@\"\n");
    Ok(text)
}
