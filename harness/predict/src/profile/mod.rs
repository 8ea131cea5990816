//! The timing profile: the chip's values and the hosts', as TOML.

mod read;

use std::collections::BTreeMap;
use std::fmt;

use hfi1_time::{Setting, Settings, Timing};

pub use self::read::ProfileError;
use crate::costs::HostCosts;

/// The format's version, which a file need not state.
const VERSION: u32 = 1;

const HOST_NOTE: &str = "\
# The software on the hosts, which only `predict` uses. No one set of costs fits both published tables, since
# they come from unlike hosts: [host.latency] and [host.bandwidth] hold what differs.";

/// The defaults, with whatever a file has changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    given: BTreeMap<String, f64>,
}

impl Profile {
    /// Every value that a profile has, with its whole key.
    pub fn settings() -> impl Iterator<Item = (String, &'static Setting)> {
        Timing::ROWS.iter().chain(HostCosts::ROWS).map(|setting| (setting.key(), setting))
    }

    /// The part of the profile that the model uses.
    pub fn timing(&self) -> Timing {
        self.part()
    }

    pub(crate) fn part<T: Settings>(&self) -> T {
        T::from_rows(|setting| self.value(setting))
    }

    fn value(&self, setting: &Setting) -> f64 {
        self.given.get(&setting.key()).copied().unwrap_or(setting.default)
    }
}

/// Writes the profile as a file that reads back as the same values.
impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "# A timing profile for --timing. A file needs only the values that it changes.\nversion = {VERSION}"
        )?;
        let mut current_section = "";
        for (_, setting @ Setting { section, name, unit, default, basis, meaning, .. }) in Self::settings() {
            if std::mem::replace(&mut current_section, section) != *section {
                if *section == HostCosts::ROWS[0].section {
                    write!(f, "\n\n{HOST_NOTE}")?;
                }
                write!(f, "\n\n[{section}]")?;
            }
            let value = self.value(setting);
            write!(f, "\n# {meaning}\n{:<28} # ", format!("{name}_{unit} = {value}"))?;
            if value == *default {
                write!(f, "{basis}")
            } else {
                write!(f, "changed from {default}, {basis}")
            }?;
        }
        Ok(())
    }
}
