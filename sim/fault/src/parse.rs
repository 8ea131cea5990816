//! From `NAME,KEY=VALUE,...` to a fault.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use hfi1_csr::{Instance, RegisterId, RegisterInfo, nearest};
use hfi1_wire::{Lid, Opcode, Vl};
use wildmatch::WildMatch;

use crate::{Fault, Key, Kind, Mode, Words};

const MAX_TEXT_BYTES: usize = 400;
const LONGEST_TIME: Duration = Duration::from_secs(30 * 86_400);
/// A fault that repeats itself with no pause is work without an input, which must come to an end.
const MAX_REPEATS: u64 = 10_000;

/// Why a text is no fault. Its message names the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct BadFault(Cause);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Cause {
    #[error("a fault may have {MAX_TEXT_BYTES} bytes; write it as NAME,KEY=VALUE,...")]
    TooLong,
    #[error("there is no fault {0:?}; the nearest is {1}, and `hfi1-sim fault list` shows them all")]
    UnknownKind(String, &'static str),
    #[error("{kind} has no key {key:?}; it takes {}", list(keys_of(*.kind)))]
    UnknownKey { kind: Kind, key: String },
    #[error("{0:?} has no value; write KEY=VALUE")]
    NoValue(String),
    #[error("{0} is given twice; give it once, or set two faults")]
    Repeated(Key),
    #[error("{key} cannot be {value:?}; give {wanted}")]
    Value { key: Key, value: String, wanted: String },
}

/// What a key would have taken.
type Wanted = String;

fn keys_of(kind: Kind) -> impl Iterator<Item = Key> {
    kind.own_keys().iter().chain(Key::COMMON).copied()
}

fn list(words: impl Iterator<Item = impl Words>) -> String {
    words.map(Words::word).collect::<Vec<_>>().join(", ")
}

fn find<W: Words>(text: &str, mut known: impl Iterator<Item = W>) -> Option<W> {
    let text = text.replace('_', "-");
    known.find(|word| word.word().eq_ignore_ascii_case(&text))
}

impl FromStr for Fault {
    type Err = BadFault;

    fn from_str(text: &str) -> Result<Self, BadFault> {
        parse(text).map_err(BadFault)
    }
}

fn parse(text: &str) -> Result<Fault, Cause> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(Cause::TooLong);
    }
    let mut parts = text.split(',').map(str::trim).filter(|part| !part.is_empty());
    let name = parts.next().unwrap_or_default();
    let kind = find(name, Kind::words()).ok_or_else(|| {
        Cause::UnknownKind(name.to_owned(), nearest(name, Kind::words().map(Kind::name)).unwrap_or_default())
    })?;

    let (mut fault, mut given) = (Fault::plain(kind), Vec::new());
    for part in parts {
        let (key, value) = part.split_once('=').ok_or_else(|| Cause::NoValue(part.to_owned()))?;
        let (key, value) = (key.trim(), value.trim());
        let key = find(key, keys_of(kind)).ok_or_else(|| Cause::UnknownKey { kind, key: key.to_owned() })?;
        if given.contains(&key) {
            return Err(Cause::Repeated(key));
        }
        fault.set(key, value).map_err(|wanted| Cause::Value { key, value: value.to_owned(), wanted })?;
        fault.text += &format!(",{key}={}", value.split_whitespace().collect::<String>());
        given.push(key);
    }
    let open_ended = kind.is_on_wire() || given.contains(&Key::Rate) || given.contains(&Key::For);
    if kind.mode() == Mode::Recurring && open_ended && !given.contains(&Key::Count) {
        fault.count = u64::MAX;
    }
    Ok(fault)
}

impl Fault {
    fn plain(kind: Kind) -> Self {
        Self {
            kind,
            hfi: None,
            trigger: Default::default(),
            count: 1,
            duration: None,
            rate: 1.0,
            packets: Default::default(),
            by: Duration::from_millis(10),
            crc: Default::default(),
            bit: 0,
            engine: None,
            context: None,
            direction: Default::default(),
            source: None,
            stage: Default::default(),
            register: None,
            text: kind.name().to_owned(),
        }
    }

    fn set(&mut self, key: Key, value: &str) -> Result<(), Wanted> {
        match key {
            Key::Hfi => self.hfi = Some(instance(value.strip_prefix("hfi1_").unwrap_or(value))?),
            Key::After => self.trigger.after = time(value, Duration::ZERO)?,
            Key::AfterPackets => self.trigger.after_packets = number(value, 0..=u64::MAX)?,
            Key::OnWrite => self.trigger.on_write = Some(register(value)?),
            Key::When => self.trigger.when = Some(word(value)?),
            Key::Count if self.kind.mode() == Mode::Recurring => self.count = number(value, 1..=u64::MAX)?,
            Key::Count => self.count = number(value, 1..=MAX_REPEATS)?,
            Key::For => self.duration = Some(time(value, Duration::from_nanos(1))?),
            Key::Rate => self.rate = chance(value)?,
            Key::Opcode => self.packets.opcodes = opcodes(value)?,
            Key::Qp => self.packets.qp = Some(number(value, 0..=0xff_ffff)?),
            Key::Vl => self.packets.vl = Some(lane(value)?),
            Key::Slid => self.packets.slid = Some(Lid(number(value, 0..=0xff_ffff)?)),
            Key::By => self.by = time(value, Duration::from_nanos(1))?,
            Key::Crc => self.crc = word(value)?,
            Key::Bit => self.bit = number(value, 0..=self.kind.bits() - 1)?,
            Key::Engine => self.engine = Some(instance(value)?),
            Key::Context => self.context = Some(instance(value)?),
            Key::Direction => self.direction = word(value)?,
            Key::Source => self.source = Some(instance(value)?),
            Key::Stage => self.stage = word(value)?,
            Key::Register => self.register = Some(register(value)?),
        }
        Ok(())
    }
}

fn number<T: TryFrom<u64> + PartialOrd + Display>(text: &str, range: RangeInclusive<T>) -> Result<T, Wanted> {
    let parsed = match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    let number =
        parsed.ok().and_then(|number| T::try_from(number).ok()).filter(|number| range.contains(number));
    number.ok_or_else(|| format!("a whole number from {} to {}", range.start(), range.end()))
}

fn instance<I: Instance>(text: &str) -> Result<I, Wanted> {
    number(text, 0..=I::COUNT - 1).map(I::wrapping)
}

fn lane(text: &str) -> Result<Vl, Wanted> {
    let vl = number(text, 0..=15).ok().map(Vl::from_bits);
    vl.filter(|vl| vl.exists()).ok_or_else(|| "0 to 7, or 15".into())
}

fn word<W: Words>(text: &str) -> Result<W, Wanted> {
    find(text, W::words()).ok_or_else(|| format!("one of {}", list(W::words())))
}

fn time(text: &str, shortest: Duration) -> Result<Duration, Wanted> {
    let time = humantime::parse_duration(&text.to_lowercase()).ok();
    time.filter(|time| (shortest..=LONGEST_TIME).contains(time))
        .ok_or_else(|| format!("a time with its unit, as in 20us, 500ms or 2s, from {shortest:?} to 30 days"))
}

fn chance(text: &str) -> Result<f64, Wanted> {
    let (digits, whole) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits, 100.0));
    let chance = digits.trim().parse().ok().map(|share: f64| share / whole);
    chance.filter(|chance| (0.0..=1.0).contains(chance)).ok_or_else(|| "0 to 1, or 0% to 100%".into())
}

fn opcodes(text: &str) -> Result<Vec<Opcode>, Wanted> {
    if let Ok(code) = number(text, 0..=u8::MAX) {
        return Ok(vec![Opcode(code)]);
    }
    let named = || (0..=u8::MAX).map(Opcode).filter(|opcode| opcode.extension().is_some());
    let glob = WildMatch::new_case_insensitive(&text.replace('-', "_"));
    let matching: Vec<_> = named().filter(|opcode| glob.matches(&opcode.to_string())).collect();
    if matching.is_empty() {
        let nearest = nearest(text, named().map(|opcode| opcode.to_string())).unwrap_or_default();
        return Err(format!("a number up to 255, a glob, or a name such as {nearest}"));
    }
    Ok(matching)
}

fn register(text: &str) -> Result<RegisterId, Wanted> {
    RegisterInfo::named(text).map(|info| info.id).ok_or_else(|| {
        let nearest = nearest(text, RegisterInfo::all().iter().map(|info| info.name)).unwrap_or_default();
        format!("a register's name without an instance, such as {nearest}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_case_and_underscores_make_no_difference() {
        let clean = parse("link-down,hfi=0,after-packets=500,for=2s").unwrap();
        assert_eq!(parse(" Link_Down , HFI = 0,, after_packets=500, for=2 s\r\n"), Ok(clean.clone()));
        assert_eq!((clean.trigger.after_packets, clean.duration), (500, Some(Duration::from_secs(2))));
    }

    #[test]
    fn only_packets_a_rate_or_a_duration_lift_the_limit_on_firings() {
        for (text, count) in [
            ("drop", u64::MAX),
            ("drop,count=3", 3),
            ("dma-fail", 1),
            ("dma-fail,rate=3%", u64::MAX),
            ("silent-8051,for=1.5s", u64::MAX),
            ("link-down,for=1s", 1),
        ] {
            assert_eq!(parse(text).unwrap().count, count, "{text}");
        }
    }

    #[test]
    fn what_is_wrong_is_refused_with_a_remedy() {
        for (text, remedy) in [
            ("", "fault list"),
            ("dorp", "the nearest is drop"),
            ("drop,0.5", "KEY=VALUE"),
            ("drop,bit=1", "it takes for, rate, opcode"),
            ("drop,rate=1.01", "0 to 1"),
            ("drop,rate=nan", "0 to 1"),
            ("drop,rate=1,rate=0", "twice"),
            ("drop,vl=8", "0 to 7, or 15"),
            ("drop,opcode=RC_SEND_ONYL", "such as RC_SEND_ONLY"),
            ("link-down,for=2", "with its unit"),
            ("link-down,for=0s", "from 1ns"),
            ("link-down,hfi=-1", "0 to 47"),
            ("freeze,count=10001", "1 to 10000"),
            ("freeze,when=idle", "one of credit-wait"),
            ("sdma-error,bit=4", "0 to 3"),
            ("all-ones,register=CceRevison", "such as CCE_REVISION"),
        ] {
            let refusal = parse(text).unwrap_err().to_string();
            assert!(refusal.contains(remedy), "{text}: {refusal}");
        }
    }
}
