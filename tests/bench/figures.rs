//! Printing figures, and judging them against their targets.

use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Figure {
    value: f64,
    unit: &'static str,
}

impl Figure {
    pub fn new(value: f64, unit: &'static str) -> Self {
        Self { value, unit }
    }

    pub fn seconds(time: Duration) -> Self {
        Self::new(time.as_secs_f64(), "s")
    }

    pub fn milliseconds(time: Duration) -> Self {
        Self::new(time.as_secs_f64() * 1000.0, "ms")
    }

    pub fn median(mut times: Vec<Duration>) -> Self {
        assert!(times.len() >= 5, "too few samples: {}", times.len());
        times.sort();
        Self::milliseconds(times[times.len() / 2])
    }

    pub fn show(self, what: &str) -> Self {
        println!("{what:<64}{:>9.2} {}", self.value, self.unit);
        self
    }

    pub fn times(self, other: Self) -> Self {
        Self::new(self.value / other.value, "x")
    }

    pub fn judge(self, what: &str, most: f64) {
        let Self { value, unit } = self;
        let verdict = if value <= most { "met" } else { "MISSED" };
        println!("{what:<64}{value:>9.2} {unit:<4} at most {most}: {verdict}");
    }
}
