//! The fabric, and each HFI's registers, counters, link and memory.

use hfi1_csr::Location;
use hfi1_lab::{Buffer, Header, register_named};
use hfi1_model::{Fabric, HfiId, Instance, Topology};
use rhai::{Array, Dynamic, INT};

use super::Language;
use super::values::{argument, choose, int};
use crate::session::{Outcome, Session};

pub(super) fn define(language: &mut Language) {
    language.engine.register_type_with_name::<HfiId>("hfi").register_type_with_name::<Buffer>("buffer");
    functions! { language, session:
        "fabric" => move |hfis: INT| build(&session, argument("the number of HFIs", hfis)?, Fabric::UnmanagedSwitch, None);
        "fabric" => move |hfis: INT, text: &str| {
            session.need_model("a topology")?;
            build(&session, argument("the number of HFIs", hfis)?, Fabric::UnmanagedSwitch, Some(topology(text)?))
        };
        "cable" => move || build(&session, 2, Fabric::Cable, None);
        "switch_counter" => move |name: &str| switch_counter(&session, name);
        "read" => move |hfi: HfiId, name: &str| read(&session, hfi, register(name, None)?);
        "read" => move |hfi: HfiId, name: &str, index: INT| read(&session, hfi, register(name, Some(index))?);
        "write" => move |hfi: HfiId, name: &str, value: INT| write(&session, hfi, register(name, None)?, value);
        "write" => move |hfi: HfiId, name: &str, index: INT, value: INT| {
            write(&session, hfi, register(name, Some(index))?, value)
        };
        "counter" => move |hfi: HfiId, name: &str| counter(&session, hfi, name);
        "link_down" => move |hfi: HfiId| session.drive(|lab| lab.link_down(hfi));
        "bus_master" => move |hfi: HfiId, allowed: bool| session.with(|lab| lab.set_bus_master(hfi, allowed));
        "reset" => move |hfi: HfiId| session.drive(|lab| lab.reset(hfi));
        "link_up" => move || session.drive(|lab| lab.link_up());

        "buffer" => move |hfi: HfiId, bytes: INT| {
            argument("the size", bytes).and_then(|bytes| session.drive(|lab| lab.allocate(hfi, bytes)))
        };
        "read" => move |buffer: Buffer| session.with(|lab| buffer.to_vec(lab));
        "word" => move |buffer: Buffer, offset: INT| -> Outcome<INT> {
            let place = word_in(buffer, offset)?;
            let mut word = [0; 8];
            session.with(|lab| place.load(lab, &mut word).len())?;
            Ok(INT::from_le_bytes(word))
        };
        "set_word" => move |buffer: Buffer, offset: INT, value: INT| {
            word_in(buffer, offset).and_then(|place| session.with(|lab| place.store(lab, &value.to_le_bytes())))
        };
    }
    properties! { language, session:
        "number" => |hfi: &mut HfiId| int(hfi.index());
        "lid" => |hfi: &mut HfiId| int(Header::default().sent_by(*hfi).slid);
        "active" => move |hfi: &mut HfiId| session.with(|lab| lab.is_active(*hfi));
        "address" => |buffer: &mut Buffer| int(buffer.address().0);
    }
}

fn build(session: &Session, hfis: usize, fabric: Fabric, topology: Option<Topology>) -> Outcome<Array> {
    if hfis == 0 {
        return Err("a fabric cannot have 0 HFIs; use 1 or more".into());
    }
    session.build(hfis, fabric, topology)?;
    session.with(|lab| lab.hfis().take(hfis).map(Dynamic::from).collect())
}

/// `text` is a fat tree's, or XML.
fn topology(text: &str) -> Outcome<Topology> {
    let topology = if text.contains('<') { Topology::from_xml(text.as_bytes()) } else { text.parse() };
    topology.map_err(|error| format!("the topology: {error}").into())
}

fn register(name: &str, index: Option<INT>) -> Outcome<Location> {
    let location = register_named(name, argument("the index", index.unwrap_or(0))?)
        .map_err(|error| error.to_string())?;
    match (location.info().count, index) {
        (count @ 2.., None) => {
            Err(format!("there are {count} of {name}; give an index after the name").into())
        }
        _ => Ok(location),
    }
}

fn read(session: &Session, hfi: HfiId, register: Location) -> Outcome<INT> {
    session.with(|lab| int(lab.read_at(hfi, register)))
}

fn write(session: &Session, hfi: HfiId, register: Location, value: INT) -> Outcome<()> {
    session.with(|lab| lab.write_at(hfi, register, value as u64))
}

/// Reads the counter that `counters.json` calls `name`.
fn counter(session: &Session, hfi: HfiId, name: &str) -> Outcome<INT> {
    session.need_model("counter()")?;
    let all =
        session.with(|lab| serde_json::json!(lab.backend().simulation().map(|model| model.counters(hfi))))?;
    pick(&all, name)
}

fn switch_counter(session: &Session, name: &str) -> Outcome<INT> {
    session.need_model("switch_counter()")?;
    let all = session
        .with(|lab| serde_json::json!(lab.backend().simulation().map(|model| model.switch_counters())))?;
    if all.is_null() {
        Err("a cable has no switch; build the fabric with fabric()".into())
    } else {
        pick(&all, name)
    }
}

fn pick(all: &serde_json::Value, name: &str) -> Outcome<INT> {
    let numbers =
        all.as_object().into_iter().flatten().filter_map(|(name, value)| Some((&**name, value.as_i64()?)));
    choose("counter", name, numbers)
}

fn word_in(buffer: Buffer, offset: INT) -> Outcome<Buffer> {
    Some(buffer.slice(argument("the offset", offset)?, 8)).filter(|word| word.bytes() == 8).ok_or_else(|| {
        format!("a word at {offset} ends beyond the buffer's {} bytes; use a lower offset", buffer.bytes())
            .into()
    })
}
