//! `hfi1-sim build`.

use std::path::PathBuf;
use std::process::ExitCode;

use hfi1_report::{OutputFile, OutputKind};

use crate::args::parts::{KernelArgs, MirrorArgs};
use crate::exit::Failure;
use crate::stdout::print;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to put the modules in
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    #[command(flatten)]
    kernel: KernelArgs,

    #[command(flatten)]
    mirror: MirrorArgs,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let setup = args.kernel.setup(&args.mirror);
    if setup.patches.is_empty() && !setup.modules.iter().any(|path| path.is_dir()) {
        return Err(Failure::input(
            "there is nothing to build; give --patch FILE, or --module with a folder",
        ));
    }
    let mut claimed = Vec::new();
    for (name, contents) in setup.build_modules(hfi1_twin::interruption()?)? {
        let path = args.out.join(format!("{name}.ko"));
        // A guest may be able to write to the folder, and so to put a link there.
        if path.is_symlink() {
            return Err(Failure::input(format_args!(
                "{path:?} is a link; remove it, or give --out another folder"
            )));
        }
        claimed.push((
            OutputFile::claim_with_folder(&path, OutputKind::Module).map_err(Failure::input)?,
            path,
            contents,
        ));
    }
    for (file, path, contents) in claimed {
        file.finish(&contents).map_err(Failure::twin)?;
        print(path.display())?;
    }
    Ok(ExitCode::SUCCESS)
}
