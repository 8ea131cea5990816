//! The options that several commands share.

pub(crate) mod experiment;
pub(crate) mod guest;
pub(crate) mod hardware;
pub(crate) mod model;
pub(crate) mod parts;
pub(crate) mod result;
pub(crate) mod timing;
pub(crate) mod topology;
