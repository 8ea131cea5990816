//! `hfi1-sim completions` and `hfi1-sim man`: the command line's own description, for other programs.

use std::path::PathBuf;
use std::process::ExitCode;

use clap_complete::Shell;
use clap_mangen::Man;
use hfi1_report::{OutputFile, OutputKind};

use crate::exit::Failure;
use crate::stdout::print;

#[derive(clap::Args)]
pub(crate) struct CompletionsArgs {
    /// The shell to complete for
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub(crate) fn completions(args: &CompletionsArgs, mut program: clap::Command) -> Result<ExitCode, Failure> {
    let name = program.get_name().to_owned();
    let mut script = Vec::new();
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
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let mut pages = Vec::new();
    let mut commands = vec![program];
    while let Some(command) = commands.pop() {
        commands.extend(command.get_subcommands().cloned());
        let page = Man::new(command);
        let file = OutputFile::claim_with_folder(&folder.join(page.get_filename()), OutputKind::ManPage);
        let mut file = file.map_err(Failure::input)?;
        page.render(&mut file).map_err(|cause| Failure::twin(file.error(cause)))?;
        pages.push(file);
    }
    pages.iter().try_for_each(OutputFile::start).map_err(Failure::twin)?;
    Ok(ExitCode::SUCCESS)
}
