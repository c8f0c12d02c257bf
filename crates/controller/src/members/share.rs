//! What each member may have in flight, so that the hub's memory does not grow with their sum.
//! The shares are fixed, not pooled: a member that hangs cannot take another's.

use fedhub_client::{MEMBER_CONCURRENCY, PAGE_SIZE};

const ALL_REQUESTS: usize = 1000;
const ALL_LISTED: usize = 500;

#[derive(Clone, Copy)]
pub(crate) struct Share {
    /// Requests under way.
    pub requests: usize,
    /// Objects in a page of a list.
    pub page: usize,
}

impl Share {
    pub fn among(members: usize) -> Self {
        let members = members.max(1);
        Self {
            requests: (ALL_REQUESTS / members).clamp(4, MEMBER_CONCURRENCY),
            page: (ALL_LISTED / members).clamp(25, PAGE_SIZE),
        }
    }
}
