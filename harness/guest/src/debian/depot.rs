//! The cache, together with the apt that fills it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::apt::Apt;
use super::mirror::Mirror;
use crate::cache::Cache;
use crate::error::Result;
use crate::process::Interrupt;

/// Where every part of a guest comes from.
pub(crate) struct Depot {
    pub(crate) cache: Cache,
    pub(crate) apt: Apt,
    pub(crate) interrupt: Interrupt,
}

impl Depot {
    /// Without a `mirror`, the host's is used. Once `interrupted` is set, all work stops promptly.
    pub(crate) fn open(mirror: Option<&str>, interrupted: Arc<AtomicBool>) -> Result<Self> {
        let interrupt = Interrupt(Arc::clone(&interrupted));
        let mirror = mirror.map(Mirror::new).transpose()?;
        let cache = Cache::of_this_user(interrupted)?;
        let apt = Apt::new(cache.folder().join("apt"), mirror, interrupt.clone());
        Ok(Self { cache, apt, interrupt })
    }
}
