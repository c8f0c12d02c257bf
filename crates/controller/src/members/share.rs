//! What each member may have in flight, so that the hub's memory does not grow with their sum.
//! Each has a share that a hung member cannot take from it.

use fedhub_client::{MEMBER_CONCURRENCY, PAGE_SIZE};

const ALL_REQUESTS: usize = 1000;
const ALL_LISTED: usize = 500;

/// How many requests one of so many `members` may have under way, while all have `in_flight`.
pub(super) fn requests(members: usize, in_flight: usize) -> usize {
    if in_flight < ALL_REQUESTS {
        return MEMBER_CONCURRENCY;
    }
    (ALL_REQUESTS / members.max(1)).clamp(4, MEMBER_CONCURRENCY)
}

/// How many objects a page of its lists may have.
pub(super) fn page(members: usize) -> usize {
    (ALL_LISTED / members.max(1)).clamp(50, PAGE_SIZE)
}
