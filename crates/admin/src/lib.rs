//! Internal to fedhub: installing and administering a hub.
