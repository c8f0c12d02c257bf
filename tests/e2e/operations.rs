//! Evacuations, node reloads and adoptions.
