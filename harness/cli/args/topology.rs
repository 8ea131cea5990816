//! The option that says how switches are cabled.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use hfi1_model::Topology;

use crate::exit::Failure;

#[derive(clap::Args)]
pub(crate) struct TopologyArgs {
    /// The switches: a fat tree with room for so many HFIs, or the XML of `opareport -o topology` [default: one switch,
    /// or for more than 48 HFIs a fat tree]
    #[arg(long, value_name = "fat-tree:HFIS|FILE")]
    topology: Option<PathBuf>,
}

impl TopologyArgs {
    pub(crate) fn is_given(&self) -> bool {
        self.topology.is_some()
    }

    pub(crate) fn read(&self) -> Result<Option<Topology>, Failure> {
        let Some(path) = &self.topology else { return Ok(None) };
        let text = path.to_string_lossy();
        if text.trim_start().to_lowercase().starts_with(Topology::FAT_TREE_PREFIX) {
            return text.parse().map(Some).map_err(Failure::input);
        }
        let mut xml = Vec::new();
        File::open(path)
            .and_then(|file| file.take(Topology::MAX_XML_BYTES as u64 + 1).read_to_end(&mut xml))
            .map_err(|error| {
                Failure::input(format_args!(
                    "cannot read the topology {path:?}: {error}; give a file, or one like fat-tree:96"
                ))
            })?;
        Topology::from_xml(&xml)
            .map(Some)
            .map_err(|error| Failure::input(format_args!("the topology {path:?}: {error}")))
    }
}
