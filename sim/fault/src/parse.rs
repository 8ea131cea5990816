//! The parser of `NAME,KEY=VALUE,...`.

use std::str::FromStr;
use std::time::Duration;

use hfi1_csr::nearest;
use hfi1_wire::{Lid, SWITCH_PORTS, Width};

use crate::values::{Wanted, find, instance, list, number, opcodes, probability, register, time, vl, word};
use crate::{
    ContextFilter, Effect, EngineFilter, Fault, Key, Kind, Mode, PacketFilter, Repeat, Trigger, Words,
};

const MAX_TEXT_BYTES: usize = 400;
/// The highest `count` of an instant or lasting fault. Its repeats need no input, so they must be bounded.
const MAX_REPEATS: u64 = 10_000;

/// Why a text is not a valid fault. The message names the remedy.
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
    #[error("port is one of a switch; add switch=0, or another number or name")]
    NoSwitch,
    #[error("{0} is for an HFI, and the fault is for a switch; leave one of the two out")]
    NotForSwitch(Key),
}

fn keys_of(kind: Kind) -> impl Iterator<Item = Key> {
    kind.own_keys().iter().chain(Key::COMMON).copied()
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

    let mut fault = Fault::without_keys(kind);
    let mut given = Vec::new();
    for part in parts {
        let (key, value) = part.split_once('=').ok_or_else(|| Cause::NoValue(part.to_owned()))?;
        let key = key.trim();
        let value = value.trim();
        let key = find(key, keys_of(kind)).ok_or_else(|| Cause::UnknownKey { kind, key: key.to_owned() })?;
        if given.contains(&key) {
            return Err(Cause::Repeated(key));
        }
        fault.set(key, value).map_err(|wanted| Cause::Value { key, value: value.to_owned(), wanted })?;
        fault.text += &format!(",{key}={}", value.split_whitespace().collect::<String>());
        given.push(key);
    }
    let for_hfi = given.iter().find(|key| matches!(key, Key::Hfi | Key::OnWrite | Key::When | Key::Insert));
    match (&fault.switch, fault.port, for_hfi) {
        (None, Some(_), _) => return Err(Cause::NoSwitch),
        (Some(_), _, Some(&key)) => return Err(Cause::NotForSwitch(key)),
        _ => {}
    }
    let open_ended =
        fault.effect.packets().is_some() || given.contains(&Key::Rate) || given.contains(&Key::For);
    if kind.mode() == Mode::Recurring && open_ended && !given.contains(&Key::Count) {
        fault.repeat.count = u64::MAX;
    }
    Ok(fault)
}

impl Fault {
    fn without_keys(kind: Kind) -> Self {
        Self {
            hfi: None,
            switch: None,
            port: None,
            trigger: Trigger::default(),
            repeat: Repeat::default(),
            effect: Effect::default_for(kind),
            text: kind.name().to_owned(),
        }
    }

    /// Sets a key, which must be one of [`keys_of`] the fault's kind.
    fn set(&mut self, key: Key, value: &str) -> Result<(), Wanted> {
        use Effect::*;
        let kind = self.kind();
        match (key, &mut self.effect) {
            (Key::Hfi, _) => self.hfi = Some(instance(value.strip_prefix("hfi1_").unwrap_or(value))?),
            (Key::Switch, _) => self.switch = Some(value.split_whitespace().collect()),
            (Key::Port, _) => self.port = Some(number(value, 1..=SWITCH_PORTS)?),
            (Key::After, _) => self.trigger.after = time(value, Duration::ZERO)?,
            (Key::AfterPackets, _) => self.trigger.after_packets = number(value, 0..=u64::MAX)?,
            (Key::OnWrite, _) => self.trigger.on_write = Some(register(value)?),
            (Key::When, _) => self.trigger.when = Some(word(value)?),
            (Key::Count, _) if kind.mode() == Mode::Recurring => {
                self.repeat.count = number(value, 1..=u64::MAX)?
            }
            (Key::Count, _) => self.repeat.count = number(value, 1..=MAX_REPEATS)?,
            (Key::For, _) => self.repeat.duration = Some(time(value, Duration::from_nanos(1))?),
            (Key::Rate, _) => self.repeat.rate = probability(value)?,
            (Key::By, Delay { by, .. } | Reorder { by, .. } | SlowEngine { by, .. }) => {
                *by = time(value, Duration::from_nanos(1))?
            }
            (Key::Crc, Corrupt { crc, .. }) => *crc = word(value)?,
            (
                Key::Bit,
                EngineError { bit, .. }
                | ContextError { bit, .. }
                | SdmaError { bit }
                | PioError { bit }
                | EgressError { bit }
                | ReceiveError { bit }
                | SendError { bit }
                | CceError { bit }
                | MiscError { bit }
                | DccError { bit, .. }
                | Error8051 { bit, .. }
                | CableAlarm { bit },
            ) => *bit = number(value, 0..=kind.bits() - 1)?,
            (
                Key::Engine,
                PauseEngine { engines } | SlowEngine { engines, .. } | EngineError { engines, .. },
            ) => *engines = EngineFilter(Some(instance(value)?)),
            (Key::Context, WithholdCredits { contexts } | ContextError { contexts, .. }) => {
                *contexts = ContextFilter(Some(instance(value)?))
            }
            (Key::Code, DccError { code, .. } | Error8051 { code, .. }) => *code = number(value, 0..=15)?,
            (Key::Lanes, LaneLoss { left }) => {
                *left = Width::new(Width::FULL.lanes() - number(value, 1..=3)?).unwrap_or_default()
            }
            (Key::Insert, CablePull { insert }) => *insert = word(value)?,
            (Key::Direction, DmaFail { direction }) => *direction = word(value)?,
            (Key::Source, LoseInterrupt { source }) => *source = Some(instance(value)?),
            (Key::Stage, Probe { stage }) => *stage = word(value)?,
            (Key::Register, AllOnes { register: only }) => *only = Some(register(value)?),
            (
                _,
                Drop { packets }
                | Corrupt { packets, .. }
                | Delay { packets, .. }
                | Reorder { packets, .. }
                | Duplicate { packets }
                | Fecn { packets }
                | BadSequence { packets },
            ) => packets.set(key, value)?,
            _ => unreachable!("{kind} has no key {key}"),
        }
        Ok(())
    }
}

impl PacketFilter {
    fn set(&mut self, key: Key, value: &str) -> Result<(), Wanted> {
        match key {
            Key::Opcode => self.opcodes = opcodes(value)?,
            Key::Qp => self.qp = Some(number(value, 0..=0xff_ffff)?),
            Key::Vl => self.vl = Some(vl(value)?),
            Key::Slid => self.slid = Some(Lid(number(value, 0..=0xff_ffff)?)),
            _ => unreachable!("{key} selects no packets"),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_case_and_underscores_make_no_difference() {
        let clean = parse("link-down,hfi=0,after-packets=500,for=2s").unwrap();
        assert_eq!(parse(" Link_Down , HFI = 0,, after_packets=500, for=2 s\r\n"), Ok(clean.clone()));
        assert_eq!((clean.trigger.after_packets, clean.repeat.duration), (500, Some(Duration::from_secs(2))));
    }

    #[test]
    fn every_key_of_every_kind_sets_a_value() {
        for kind in Kind::words() {
            let plain = parse(kind.name()).unwrap();
            assert_eq!(plain.kind(), kind);
            for &key in kind.own_keys().iter().filter(|key| !matches!(key, Key::Switch | Key::Port)) {
                let value = match key {
                    Key::For | Key::By => "1s",
                    Key::Rate => "50%",
                    Key::Crc => "good",
                    Key::Lanes => "2",
                    Key::Insert => "optical",
                    Key::Direction => "write",
                    Key::Stage => "interrupts",
                    Key::Register => "CCE_STATUS",
                    _ => "1",
                };
                let fault = parse(&format!("{kind},{key}={value}")).unwrap();
                assert_ne!((&fault.effect, fault.repeat), (&plain.effect, plain.repeat), "{fault}");
            }
        }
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
            assert_eq!(parse(text).unwrap().repeat.count, count, "{text}");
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
            ("link-down,hfi=-1", "0 to 4095"),
            ("link-down,port=3", "add switch=0"),
            ("link-down,switch=0,port=49", "1 to 48"),
            ("drop,switch=0,hfi=1", "hfi is for an HFI"),
            ("drop,when=active,switch=0", "when is for an HFI"),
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
