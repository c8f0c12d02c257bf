//! Internal to fedhub: real local control planes with simulated nodes.
