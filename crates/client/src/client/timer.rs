//! The timer of the connections' pings. Waking up costs more than a ping, so a fleet's are sent together.

use std::pin::Pin;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use hyper::rt::{Sleep, Timer};
use hyper_util::rt::TokioTimer;

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Puts each deadline off to the next whole second.
#[derive(Clone, Default)]
pub(super) struct CoarseTimer(TokioTimer);

fn coarse(deadline: Instant) -> Instant {
    *ORIGIN + Duration::from_secs(deadline.duration_since(*ORIGIN).as_secs() + 1)
}

impl Timer for CoarseTimer {
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Sleep>> {
        self.sleep_until(self.now() + duration)
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn Sleep>> {
        self.0.sleep_until(coarse(deadline))
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn Sleep>>, deadline: Instant) {
        self.0.reset(sleep, coarse(deadline));
    }

    fn now(&self) -> Instant {
        self.0.now()
    }
}
