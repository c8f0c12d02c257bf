//! Internal to fedhub: evacuations, node reloads and adoptions.
