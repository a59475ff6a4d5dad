//! The active-set method, for columns so correlated that sweeps stall.
//!
//! Each step is a Newton step on the support, cut short at the first change of sign. At the minimum on the support,
//! the worst violator enters. The loss falls at every step, and a step costs about as much as a sweep of the support.

use crate::minimize::WorkingSet;

/// The fewest steps that count as one epoch.
pub(crate) const MIN_STEPS_PER_EPOCH: usize = 64;
const MAX_EPOCHS: usize = 32;

impl WorkingSet {
    /// Whether it reached the minimum before `stopped`, which is given the count of epochs, ended it.
    pub fn run_active_set(&mut self, stopped: &dyn Fn(usize) -> bool) -> bool {
        self.quadratic.reset(&self.copied, &self.theta);
        let steps_per_epoch = self.theta.len().max(MIN_STEPS_PER_EPOCH);
        // Violators that left again at once. They wait until another one has entered.
        let (mut rejected, mut entering) = (Vec::new(), None);
        // Far more steps than coordinates mean that rounding errors make it cycle.
        for step_count in 0..MAX_EPOCHS * steps_per_epoch {
            self.sweeps += usize::from(step_count % steps_per_epoch == 0);
            if stopped(self.sweeps) {
                break;
            }
            self.follow_support();
            let Some((members, step)) = self.newton(|k| self.descent(k)) else { break };
            let blocked = self.first_zero(&members, &step).filter(|blocked| blocked.1 < 1.0);
            self.advance(&members, &step, blocked.map_or(1.0, |blocked| blocked.1), blocked.map(|blocked| blocked.0));
            if blocked.is_some() || members.iter().any(|&k| self.theta[k] == 0.0) || !self.is_stationary(&members) {
                continue;
            }
            match entering {
                Some(k) if self.theta[k] == 0.0 => rejected.push(k),
                _ => rejected.clear(),
            }
            let slack = self.slack();
            let violators = (0..self.theta.len()).filter(|&k| self.get_violation(k) > slack && !rejected.contains(&k));
            entering = violators.max_by(|&a, &b| self.get_violation(a).total_cmp(&self.get_violation(b)));
            let Some(k) = entering else { return rejected.iter().all(|&k| self.get_violation(k) <= 64.0 * slack) };
            self.update_coordinate(k, self.quadratic.correlation(&self.copied, k));
        }
        false
    }
}
