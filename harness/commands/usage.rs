//! `hfi1-sim completions` and `hfi1-sim man`: the command line's own description, for other programs.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap_complete::Shell;

use crate::failure::{Failure, print};

#[derive(clap::Args)]
pub(crate) struct CompletionsArgs {
    /// The shell to complete for
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub(crate) fn completions(args: &CompletionsArgs, mut program: clap::Command) -> Result<ExitCode, Failure> {
    let (name, mut script) = (program.get_name().to_owned(), Vec::new());
    clap_complete::generate(args.shell, &mut program, name, &mut script);
    print(String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
}

#[derive(clap::Args)]
pub(crate) struct ManArgs {
    /// The folder for the pages
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub(crate) fn man(ManArgs { folder }: &ManArgs, program: clap::Command) -> Result<ExitCode, Failure> {
    fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(program, folder)).map_err(|cause| {
        Failure::input(format_args!(
            "cannot write into {folder:?}: {cause}; name a folder that you may write to"
        ))
    })?;
    Ok(ExitCode::SUCCESS)
}
