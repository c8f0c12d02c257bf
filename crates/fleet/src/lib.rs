//! Internal to fedhub: credentials, clients, probes and watches for member clusters.
