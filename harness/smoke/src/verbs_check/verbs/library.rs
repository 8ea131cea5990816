//! The functions of `libibverbs.so.1`, and ownership of the objects that they create.

use std::ffi::{c_char, c_int, c_void};
use std::io;
use std::mem::ManuallyDrop;

use super::abi::{AhAttr, Context, Gid, Mr, PortAttr, Qp, QpAttr, QpInitAttr};
use crate::verbs_check::error::{Failure, Result};

/// A device, protection domain, completion queue or address handle, whose fields are never read here.
pub(super) type Opaque = *mut c_void;

macro_rules! library {
    ($(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// libibverbs. It is never unloaded, since the providers that it loads in turn point back into it.
        pub(crate) struct Library {
            $(pub(super) $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Library {
            pub(crate) fn load() -> Result<Self> {
                // SAFETY: libibverbs has no initialiser with preconditions.
                let library = unsafe { libloading::Library::new("libibverbs.so.1") };
                let library = ManuallyDrop::new(library.map_err(Failure::Library)?);
                Ok(Self {
                    // SAFETY: each type is that of the header's prototype, and the library stays loaded.
                    $($name: *unsafe { library.get(stringify!($name).as_bytes()) }.map_err(Failure::Library)?,)*
                })
            }
        }
    };
}

library! {
    fn ibv_get_device_list(*mut c_int) -> *mut Opaque;
    fn ibv_free_device_list(*mut Opaque);
    fn ibv_get_device_name(Opaque) -> *const c_char;
    fn ibv_open_device(Opaque) -> *mut Context;
    fn ibv_close_device(*mut Context) -> c_int;
    fn ibv_query_port(*mut Context, u8, *mut PortAttr) -> c_int;
    fn ibv_query_gid(*mut Context, u8, c_int, *mut Gid) -> c_int;
    fn ibv_alloc_pd(*mut Context) -> Opaque;
    fn ibv_dealloc_pd(Opaque) -> c_int;
    fn ibv_reg_mr(Opaque, *mut c_void, usize, c_int) -> *mut Mr;
    fn ibv_dereg_mr(*mut Mr) -> c_int;
    fn ibv_create_cq(*mut Context, c_int, *mut c_void, Opaque, c_int) -> Opaque;
    fn ibv_destroy_cq(Opaque) -> c_int;
    fn ibv_create_qp(Opaque, *mut QpInitAttr) -> *mut Qp;
    fn ibv_modify_qp(*mut Qp, *mut QpAttr, c_int) -> c_int;
    fn ibv_destroy_qp(*mut Qp) -> c_int;
    fn ibv_create_ah(Opaque, *mut AhAttr) -> Opaque;
    fn ibv_destroy_ah(Opaque) -> c_int;
    fn ibv_wc_status_str(u32) -> *const c_char;
}

/// An object of the library, destroyed when dropped.
pub(super) struct Owned<T> {
    pub(super) pointer: *mut T,
    destroy: unsafe extern "C" fn(*mut T) -> c_int,
}

impl<T> Owned<T> {
    /// # Safety
    /// `pointer` has just been returned by `function`, and `destroy` is that function's counterpart.
    pub(super) unsafe fn new(
        function: &'static str,
        pointer: *mut T,
        destroy: unsafe extern "C" fn(*mut T) -> c_int,
    ) -> Result<Self> {
        if pointer.is_null() { Err(last_error(function)) } else { Ok(Self { pointer, destroy }) }
    }

    pub(super) fn get(&self) -> &T {
        // SAFETY: the object lives as long as `self`, and the library does not change the fields declared.
        unsafe { &*self.pointer }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `new` was promised that this destroys the object, and nothing else does.
        unsafe { (self.destroy)(self.pointer) };
    }
}

pub(super) fn last_error(function: &'static str) -> Failure {
    Failure::Call { function, cause: io::Error::last_os_error() }
}

/// Checks the result of a function that returns 0, or else an error number, or else -1 with `errno` set.
pub(super) fn check(function: &'static str, returned: c_int) -> Result<()> {
    match returned {
        0 => Ok(()),
        1.. => Err(Failure::Call { function, cause: io::Error::from_raw_os_error(returned) }),
        _ => Err(last_error(function)),
    }
}
