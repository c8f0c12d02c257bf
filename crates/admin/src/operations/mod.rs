//! Making and following evacuations and node reloads.
