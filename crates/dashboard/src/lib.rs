//! Internal to fedhub: the read-only dashboard and its API.
