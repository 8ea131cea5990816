//! An open RDMA device with an active port.

use std::ffi::{CStr, c_void};
use std::{io, slice};

use super::abi::{self, Context, Gid, Mtu, PortAttr};
use super::library::{Library, Owned, check, last_error};
use crate::verbs_check::error::{Failure, Result};

/// An HFI has no other.
pub(crate) const PORT: u8 = 1;

pub(crate) struct Device<'a> {
    // Fields are dropped in this order.
    pub(super) protection_domain: Owned<c_void>,
    pub(super) context: Owned<Context>,
    pub(super) library: &'a Library,
    name: String,
    port: Port,
}

pub(crate) struct Port {
    pub(crate) lid: u16,
    pub(crate) gid: Gid,
    pub(crate) gid_index: u8,
    pub(crate) mtu: Mtu,
    pub(crate) by_gid: bool,
}

impl<'a> Device<'a> {
    pub(crate) fn open(library: &'a Library, name: &str, gid_index: Option<u8>) -> Result<Self> {
        let context = open_context(library, name)?;
        let port = query_port(library, &context, gid_index)?;
        // SAFETY: the context is open.
        let protection_domain = unsafe {
            Owned::new("ibv_alloc_pd", (library.ibv_alloc_pd)(context.pointer), library.ibv_dealloc_pd)
        }?;
        Ok(Self { protection_domain, context, library, name: name.to_owned(), port })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn port(&self) -> &Port {
        &self.port
    }

    pub(crate) fn status_text(&self, status: u32) -> String {
        // SAFETY: the function returns a static string for any number.
        unsafe { CStr::from_ptr((self.library.ibv_wc_status_str)(status)) }.to_string_lossy().into_owned()
    }
}

fn open_context(library: &Library, name: &str) -> Result<Owned<Context>> {
    let mut count = 0;
    // SAFETY: the list holds `count` devices, which with their names are valid until it is freed. A device
    // that has been opened stays valid after that.
    unsafe {
        let list = (library.ibv_get_device_list)(&mut count);
        if list.is_null() {
            // This is how the library says that the kernel has no verbs interface.
            let unsupported = io::Error::last_os_error().kind() == io::ErrorKind::Unsupported;
            return Err(if unsupported { Failure::NoDevices } else { last_error("ibv_get_device_list") });
        }
        let devices = slice::from_raw_parts(list, count as usize);
        let name_of =
            |&device| CStr::from_ptr((library.ibv_get_device_name)(device)).to_string_lossy().into_owned();
        let present: Vec<_> = devices.iter().map(name_of).collect();
        let context = match present.iter().position(|candidate| candidate == name) {
            Some(at) => Owned::new(
                "ibv_open_device",
                (library.ibv_open_device)(devices[at]),
                library.ibv_close_device,
            ),
            None if present.is_empty() => Err(Failure::NoDevices),
            None => Err(Failure::NoDevice { present }),
        };
        (library.ibv_free_device_list)(list);
        context
    }
}

fn query_port(library: &Library, context: &Owned<Context>, gid_index: Option<u8>) -> Result<Port> {
    let mut attributes = PortAttr::default();
    // SAFETY: the context is open, and the result has the header's size.
    check("ibv_query_port", unsafe { (library.ibv_query_port)(context.pointer, PORT, &mut attributes) })?;
    if attributes.state != abi::PORT_ACTIVE {
        return Err(Failure::PortNotActive);
    }
    let by_gid = gid_index.is_some() || attributes.link_layer == abi::LINK_LAYER_ETHERNET;
    let gid_index = gid_index.unwrap_or(0);
    let gid = if by_gid { query_gid(library, context, gid_index)? } else { Gid::default() };
    Ok(Port { lid: attributes.lid, gid, gid_index, mtu: attributes.active_mtu, by_gid })
}

fn query_gid(library: &Library, context: &Owned<Context>, index: u8) -> Result<Gid> {
    let mut gid = Gid::default();
    // SAFETY: the context is open, and the result has the header's size.
    let returned = unsafe { (library.ibv_query_gid)(context.pointer, PORT, index.into(), &mut gid) };
    // An unused entry of the table reads as zero.
    if returned == 0 && gid != Gid::default() { Ok(gid) } else { Err(Failure::NoGid(index)) }
}
