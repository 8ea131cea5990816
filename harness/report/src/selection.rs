//! Choosing events by name, group or glob.

use std::str::FromStr;

use hfi1_model::{EventKind, EventSet};
use wildmatch::WildMatch;

/// The events that a comma-separated list of names, groups and globs stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Selection(pub EventSet);

/// A word of such a list stands for no event.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "no event or group matches {word:?}; the nearest is {nearest}, and `hfi1-sim trace list` shows them all"
)]
pub struct UnknownEvent {
    word: String,
    nearest: &'static str,
}

impl FromStr for Selection {
    type Err = UnknownEvent;

    fn from_str(list: &str) -> Result<Self, UnknownEvent> {
        let mut words = list.split(',').map(str::trim).filter(|word| !word.is_empty());
        words.try_fold(EventSet::default(), |chosen, word| Ok(chosen.union(matching(word)?))).map(Self)
    }
}

fn matching(word: &str) -> Result<EventSet, UnknownEvent> {
    let pattern = WildMatch::new_case_insensitive(word);
    let kinds = || EventKind::ALL.iter().copied();
    let found: EventSet = kinds()
        .filter(|kind| pattern.matches(kind.name()) || word.eq_ignore_ascii_case(kind.group()))
        .collect();
    if !found.is_empty() {
        return Ok(found);
    }
    let likeness = |name: &str| strsim::sorensen_dice(&word.to_lowercase(), name);
    let names = kinds().flat_map(|kind| [kind.name(), kind.group()]);
    let nearest = names.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
    Err(UnknownEvent { word: word.to_owned(), nearest })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(list: &str) -> Vec<&'static str> {
        let Selection(chosen) = list.parse().unwrap();
        EventKind::ALL.iter().filter(|&&kind| chosen.contains(kind)).map(|kind| kind.name()).collect()
    }

    #[test]
    fn a_name_enables_one_event_and_a_group_or_glob_several() {
        for kind in EventKind::ALL {
            assert_eq!(names(kind.name()), [kind.name()]);
        }
        assert_eq!(names("*_output_*"), ["pio_output_ibhdr", "ack_output_ibhdr", "sdma_output_ibhdr"]);
        assert_eq!(names(" SDMA , Link_State,"), ["sdma_output_ibhdr", "hfi1_sdma_descriptor", "link_state"]);
        assert_eq!(names("*").len(), EventKind::ALL.len());
    }

    #[test]
    fn a_word_that_matches_nothing_is_refused_with_the_nearest_name() {
        let refusal = "pio,input_ibhrd".parse::<Selection>().unwrap_err();
        assert_eq!(refusal, UnknownEvent { word: "input_ibhrd".to_owned(), nearest: "input_ibhdr" });
        assert!("rpc*".parse::<Selection>().is_err());
    }
}
