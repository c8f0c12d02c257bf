//! Internal to fedhub: the running hub.
