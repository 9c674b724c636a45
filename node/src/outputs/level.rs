//! A number on its way to where the crowd wants it.

use std::time::Duration;

use crate::app::outputs::Shape;
/// A level and its target as shares of a range, so 0 is its low end and 1 its high end.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Level {
    pub target: f64,
    pub now: f64,
}

impl Level {
    pub fn advance(&mut self, shape: Shape, elapsed: Duration) {
        /// A gap this small is less than a step of 16 bits.
        const CLOSE: f64 = 1e-6;
        let (millis, gap) = (elapsed.as_secs_f64() * 1000.0, self.target - self.now);
        let smoothed = if shape.smooth_ms == 0 { gap } else { gap * -(-millis / f64::from(shape.smooth_ms)).exp_m1() };
        let most = if shape.slew_ms == 0 { f64::INFINITY } else { millis / f64::from(shape.slew_ms) };
        self.now += smoothed.clamp(-most, most);
        if (self.target - self.now).abs() < CLOSE {
            self.now = self.target;
        }
    }

    pub fn within(self, [low, high]: [f64; 2]) -> f64 {
        low + self.now * (high - low)
    }
}

pub(super) fn share(number: f64, [low, high]: [f64; 2]) -> f64 {
    (number - low) / (high - low)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(shape: Shape, steps: u32) -> f64 {
        let mut level = Level { target: 1.0, now: 0.0 };
        (0..steps).for_each(|_| level.advance(shape, Duration::from_millis(25)));
        (level.within([0.0, 1000.0])).round()
    }

    #[test]
    fn smoothing_has_its_time_constant_and_slew_its_speed() {
        let (smooth, slew) =
            (Shape { smooth_ms: 500, ..Shape::default() }, Shape { slew_ms: 2000, ..Shape::default() });
        assert_eq!([after(Shape::default(), 1), after(smooth, 20), after(smooth, 400)], [1000.0, 632.0, 1000.0]);
        assert_eq!([after(slew, 20), after(slew, 80), after(slew, 200)], [250.0, 1000.0, 1000.0]);
    }
}
