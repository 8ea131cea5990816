//! The comparison of the device's trace with the kernel's.
