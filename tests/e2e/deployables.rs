//! Deployables.
