//! Internal to fedhub: pure decisions about what each member holds.
