//! Choosing events by name, group or glob, and narrowing them to an HFI, a context or an engine.

use std::fmt;
use std::str::FromStr;

use hfi1_csr::{Engine, HfiId, Instance, RcvContext};
use hfi1_trace::{Clause, EventKind, EventSet, Filter, Group, Place};
use wildmatch::WildMatch;

/// A choice of events, parsed from the text that `--trace` takes, such as `rx,hfi=1`.
///
/// A list is names, groups and globs, with commas between them. Its `hfi=N`, `ctxt=N` and `engine=N` narrow it,
/// and a semicolon starts another list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    clauses: Vec<Clause>,
    text: String,
}

/// Why a [`Selection`] cannot be parsed or used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadSelection {
    /// A word matches no event and no group.
    #[error(
        "no event or group matches {word:?}; the nearest is {nearest}, and `hfi1-sim trace list` shows them all"
    )]
    UnknownEvent {
        /// The word that matches nothing.
        word: String,
        /// The most similar name of an event or a group.
        nearest: &'static str,
    },
    /// The key before an `=` is unknown.
    #[error("events cannot be narrowed by {0:?}; use hfi=N, ctxt=N or engine=N")]
    UnknownKey(String),
    /// The number after an `=` is invalid. Holds the word and the count of valid numbers.
    #[error("there is no {0:?}; give a number from 0 to {last}", last = .1 - 1)]
    NoSuchNumber(String, usize),
    /// A list is narrowed and names no event.
    #[error("{0:?} narrows no event; name some in the same list, as in rx,hfi=0")]
    NothingToNarrow(String),
    /// A list names an HFI that the simulation lacks. Holds that HFI and the number of HFIs.
    #[error("--trace names {0}, and the number of HFIs is {1}; they count from hfi=0")]
    NoSuchHfi(HfiId, usize),
}

impl Selection {
    /// The filter for [`Simulation::add_sink`](crate::Simulation::add_sink) or [`select`](crate::Simulation::select).
    pub fn filter(&self) -> Filter {
        self.clauses.iter().cloned().collect()
    }

    /// The selected kinds of event, or `None` if a list is narrowed to an HFI, a context or an engine.
    pub fn whole_kinds(&self) -> Option<EventSet> {
        (!self.clauses.iter().any(Clause::is_narrowed)).then(|| self.filter().kinds())
    }

    /// Whether some list is narrowed to a context or an engine. Not part of the stable interface.
    #[doc(hidden)]
    pub fn names_place(&self) -> bool {
        self.clauses.iter().any(|clause| !clause.places.is_empty())
    }

    /// The selected events that mirror kernel tracepoints, as text. Not part of the stable interface.
    #[doc(hidden)]
    pub fn mirrored(&self) -> String {
        let list = |clause: &Clause| {
            let kinds = EventKind::ALL.iter().filter(|&&kind| clause.kinds.contains(kind));
            let mirrored = kinds.filter(|kind| kind.kernel_subsystem().is_some());
            let mut words: Vec<_> = mirrored.map(|kind| kind.name().to_owned()).collect();
            if words.is_empty() {
                return None;
            }
            words.extend(clause.hfis.iter().map(|hfi| format!("hfi={}", hfi.index())));
            Some(words.join(","))
        };
        self.clauses.iter().filter_map(list).collect::<Vec<_>>().join(";")
    }

    /// Fails if the selection names an HFI beyond the first `hfis`, whose trace would silently stay empty.
    pub fn check(&self, hfis: usize) -> Result<(), BadSelection> {
        let missing = self.clauses.iter().flat_map(|clause| &clause.hfis).find(|hfi| hfi.index() >= hfis);
        missing.map_or(Ok(()), |&hfi| Err(BadSelection::NoSuchHfi(hfi, hfis)))
    }
}

impl From<Selection> for Filter {
    fn from(selection: Selection) -> Self {
        selection.clauses.into_iter().collect()
    }
}

/// The union of several selections.
impl<'a> FromIterator<&'a Self> for Selection {
    fn from_iter<T: IntoIterator<Item = &'a Self>>(selections: T) -> Self {
        let (clauses, texts): (Vec<_>, Vec<_>) =
            selections.into_iter().map(|selection| (&selection.clauses[..], &*selection.text)).unzip();
        Self { clauses: clauses.concat(), text: texts.join(";") }
    }
}

/// The text that the selection was parsed from.
impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Selection {
    type Err = BadSelection;

    fn from_str(lists: &str) -> Result<Self, BadSelection> {
        Ok(Self { clauses: lists.split(';').map(clause).collect::<Result<_, _>>()?, text: lists.to_owned() })
    }
}

fn clause(list: &str) -> Result<Clause, BadSelection> {
    let mut clause = Clause::default();
    for word in list.split(',').map(str::trim).filter(|word| !word.is_empty()) {
        let Some((key, value)) = word.split_once('=').map(|(key, value)| (key.trim(), value.trim())) else {
            clause.kinds = clause.kinds.union(matching(word)?);
            continue;
        };
        match key.to_lowercase().as_str() {
            "hfi" => clause.hfis.push(numbered(word, value.strip_prefix("hfi1_").unwrap_or(value))?),
            "ctxt" | "context" => clause.places.push(numbered::<RcvContext>(word, value)?.into()),
            "engine" => clause.places.push(Place::Engine(numbered::<Engine>(word, value)?)),
            _ => return Err(BadSelection::UnknownKey(key.to_owned())),
        }
    }
    if clause.kinds.is_empty() && clause.is_narrowed() {
        return Err(BadSelection::NothingToNarrow(list.trim().to_owned()));
    }
    Ok(clause)
}

fn numbered<I: Instance>(word: &str, number: &str) -> Result<I, BadSelection> {
    number.parse().ok().and_then(I::new).ok_or_else(|| BadSelection::NoSuchNumber(word.to_owned(), I::COUNT))
}

fn matching(word: &str) -> Result<EventSet, BadSelection> {
    let pattern = WildMatch::new_case_insensitive(word);
    let group = Group::named(word);
    let kinds = || EventKind::ALL.iter().copied();
    let found: EventSet =
        kinds().filter(|&kind| pattern.matches(kind.name()) || group == Some(Group::of(kind))).collect();
    if !found.is_empty() {
        return Ok(found);
    }
    let names = kinds().flat_map(|kind| [kind.name(), kind.group()]);
    let nearest = hfi1_csr::nearest(word, names).unwrap_or_default();
    Err(BadSelection::UnknownEvent { word: word.to_owned(), nearest })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(list: &str) -> Vec<&'static str> {
        let chosen = list.parse::<Selection>().unwrap().whole_kinds().unwrap();
        EventKind::ALL.iter().filter(|&&kind| chosen.contains(kind)).map(|kind| kind.name()).collect()
    }

    #[test]
    fn a_name_enables_one_event_and_a_group_or_glob_several() {
        for kind in EventKind::ALL {
            assert_eq!(names(kind.name()), [kind.name()]);
        }
        assert_eq!(names("*_output_*"), ["pio_output_ibhdr", "ack_output_ibhdr", "sdma_output_ibhdr"]);
        assert_eq!(names(" CSR , Link_State,;"), ["link_state", "csr_read", "csr_write"]);
        assert_eq!((names("*").len(), names("").len()), (EventKind::ALL.len(), 0));
    }

    #[test]
    fn a_bad_word_is_refused_with_a_remedy() {
        for (list, remedy) in [
            ("pio,input_ibhrd", "the nearest is input_ibhdr"),
            ("nfs*", "trace list"),
            ("rx,port=1", "by \"port\"; use hfi=N"),
            ("rx,ctxt=160", "from 0 to 159"),
            ("sdma,engine=", "from 0 to 15"),
            ("rx;hfi=1", "name some in the same list"),
        ] {
            let message = list.parse::<Selection>().unwrap_err().to_string();
            assert!(message.contains(remedy), "{message}");
        }
        let third: Selection = "rx,hfi=hfi1_2".parse().unwrap();
        assert_eq!(
            (third.check(3).is_ok(), third.check(2).is_ok(), third.whole_kinds()),
            (true, false, None)
        );
    }
}
