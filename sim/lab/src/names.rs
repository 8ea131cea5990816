//! Finding a register by name.

use hfi1_csr::{Location, RegisterInfo};

use crate::Error;
use crate::error::invalid;

/// Instance `index` of the register that Linux calls `name`. Case and underscores do not count.
pub fn register_named(name: &str, index: usize) -> Result<Location, Error> {
    let info = RegisterInfo::named(name).ok_or_else(|| {
        let nearest = hfi1_csr::nearest(name, RegisterInfo::all().iter().map(|info| info.name));
        Error::UnknownRegister(name.into(), nearest.unwrap_or_default())
    })?;
    info.instance(index)
        .ok_or_else(|| invalid("the index", index, format_args!("0 to {} for {}", info.count - 1, info.name)))
}
