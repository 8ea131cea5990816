//! The options that several commands share.

pub(crate) mod experiment;
pub(crate) mod guest;
pub(crate) mod model;
pub(crate) mod result;
pub(crate) mod timing;
