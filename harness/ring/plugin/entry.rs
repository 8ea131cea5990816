//! What QEMU calls when it loads the plugin. Nothing of the plugin API is used, so the plugin claims whichever version
//! of it QEMU wants.
#![expect(unsafe_code, reason = "QEMU finds these by name, and passes descriptors by number")]

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::FromRawFd;
use std::sync::atomic::{AtomicI32, Ordering};

use crate::layout::VARIABLE;
use crate::lockstep::SharedLockstep;
use crate::producer::Producer;
use crate::router::{Link, Router};
use crate::{qemu, scheduler};

/// QEMU reads this after it has loaded the library, and before it calls [`qemu_plugin_install`].
#[unsafe(export_name = "qemu_plugin_version")]
static API_VERSION: AtomicI32 = AtomicI32::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = claim_version;

/// The numbers of [`VARIABLE`].
struct Settings {
    descriptors: [c_int; 2],
    api_version: c_int,
    virtual_origin_nanos: Option<i64>,
}

impl Settings {
    fn read() -> Option<Self> {
        let text = std::env::var(VARIABLE).ok()?;
        let mut numbers = text.split(',');
        let mut next = || numbers.next()?.parse().ok();
        let (descriptors, api_version) = ([next()?, next()?], next()?);
        let virtual_origin_nanos = numbers.next().map(str::parse).transpose().ok()?;
        Some(Self { descriptors, api_version, virtual_origin_nanos })
    }
}

extern "C" fn claim_version() {
    API_VERSION.store(Settings::read().map_or(0, |settings| settings.api_version), Ordering::Relaxed);
}

/// QEMU's entry. Its arguments depend on the version, and are not needed. A failure ends QEMU.
#[unsafe(no_mangle)]
extern "C" fn qemu_plugin_install() -> c_int {
    install().inspect_err(|reason| eprintln!("{reason}")).is_err().into()
}

fn install() -> Result<(), String> {
    let settings = Settings::read().ok_or(format!("{VARIABLE} is not set"))?;
    // SAFETY: QEMU has inherited the two descriptors for the plugin alone.
    let [memory, doorbell] = settings.descriptors.map(|number| unsafe { File::from_raw_fd(number) });
    let producer =
        Producer::new(&memory, doorbell).map_err(|error| format!("the ring cannot be mapped: {error}"))?;
    let Some(origin) = settings.virtual_origin_nanos else {
        return qemu::route_accesses(Router::new(Link::Free(producer)));
    };
    let costs = producer.costs();
    let lockstep = SharedLockstep::new(producer);
    qemu::route_accesses(Router::new(Link::Lockstep(lockstep.clone())))?;
    qemu::replace_clock(origin, costs.instruction)?;
    qemu::take_over_cpus(Box::new(move |machine| scheduler::run(&machine, &lockstep, costs)))
}
