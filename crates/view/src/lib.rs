//! Internal to fedhub: the hub's objects, checked and indexed for the planner.
