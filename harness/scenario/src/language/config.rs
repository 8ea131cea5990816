//! Access to an HFI's PCI configuration space.

use hfi1_model::{CONFIG_BYTES, HfiId};
use rhai::INT;

use super::Language;
use crate::session::{Outcome, Session};

pub(super) fn define(language: &mut Language) {
    functions! { language, session:
        "read_config" => move |hfi: HfiId, offset: INT, width: INT| read(&session, hfi, offset, width);
        "write_config" => move |hfi: HfiId, offset: INT, width: INT, value: INT| {
            write(&session, hfi, offset, width, value)
        };
    }
}

fn read(session: &Session, hfi: HfiId, offset: INT, width: INT) -> Outcome<INT> {
    check_access(offset, width)?;
    let mut value = [0; 8];
    session.with(|lab| lab.read_config(hfi, offset as u64, &mut value[..width as usize]))?;
    Ok(INT::from_le_bytes(value))
}

fn write(session: &Session, hfi: HfiId, offset: INT, width: INT, value: INT) -> Outcome<()> {
    check_access(offset, width)?;
    let largest = (1 << (8 * width)) - 1;
    if !(0..=largest).contains(&value) {
        return Err(format!("the value cannot be {value} with width {width}; use 0 to {largest:#x}").into());
    }
    session.with(|lab| lab.write_config(hfi, offset as u64, &value.to_le_bytes()[..width as usize]))
}

/// Allows what Linux's `pci_read_config_*` allow: an aligned byte, word or dword.
fn check_access(offset: INT, width: INT) -> Outcome<()> {
    if ![1, 2, 4].contains(&width) {
        return Err(format!("the width cannot be {width}; use 1, 2 or 4 bytes").into());
    }
    if !(0..CONFIG_BYTES as INT).contains(&offset) || offset % width != 0 {
        return Err(
            format!("the offset cannot be {offset}; use a multiple of {width} below {CONFIG_BYTES}").into()
        );
    }
    Ok(())
}
