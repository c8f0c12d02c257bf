//! Where objects and replicas go, and how changes get there.

mod cordons;
