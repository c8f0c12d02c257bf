//! Reaching members from this machine, and what `join`, `unjoin` and `uninstall` make and remove.

pub mod account;
pub mod applications;
pub mod context;
pub mod copies;
pub mod installation;
pub mod item;
pub mod liveness;
pub mod mark;
mod owners;
pub mod permissions;
pub mod remote;
pub mod source;
pub mod terminating;
