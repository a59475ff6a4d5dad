//! Gradient descent on all rows.

use leastsq_core::{Result, Solution};
use leastsq_kernels::dot;
use leastsq_linalg::Rows;

use crate::Descent;
use crate::monitor::{Evidence, Monitor};
use crate::space::Space;

/// `a - b`.
pub(crate) fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// `now + momentum * (now - before)`.
fn extrapolate(now: &[f64], before: &[f64], momentum: f64) -> Vec<f64> {
    now.iter().zip(before).map(|(now, before)| now + momentum * (now - before)).collect()
}

/// One pass an epoch. Gradients are linear in the point, so that pass also gives the gradient at Nesterov's
/// extrapolated point and the curvature along the step, which sets the next step's length.
pub(crate) fn descend(
    settings: &Descent,
    rows: &Rows<'_>,
    space: &Space,
    mut monitor: Monitor<'_>,
) -> Result<Solution> {
    let mut theta = space.start(monitor.options);
    let mut gradient = space.gradient(rows, &theta);
    let (mut theta_before, mut descent_before) = (theta.clone(), gradient.descent.clone());
    let nesterov = settings.learning_rate.is_none() && settings.momentum.is_none();
    if !nesterov {
        monitor.baseline = Some(space.loss(&theta, gradient.mean_square).max(space.null_loss).max(f64::MIN_POSITIVE));
    }
    // Standardised columns have a curvature between 1 and their number.
    let (mut curvature, most_curvature) = (1.0, space.n_features().max(1) as f64);
    let mut since_restart = 0.0;
    loop {
        let momentum = if nesterov { since_restart / (since_restart + 3.0) } else { settings.momentum.unwrap_or(0.0) };
        let from = extrapolate(&theta, &theta_before, momentum);
        let descent = extrapolate(&gradient.descent, &descent_before, if nesterov { momentum } else { 0.0 });
        let factor = settings.schedule.map_or(1.0, |schedule| schedule.factor(monitor.epochs + 1, monitor.budget));
        let mut next = from.clone();
        space.step(&mut next, &descent, factor * settings.learning_rate.unwrap_or(1.0 / curvature));
        let next_gradient = space.gradient(rows, &next);
        let (origin, mut accepted) = (if nesterov { &from } else { &theta }, true);
        if settings.learning_rate.is_none() {
            let step = difference(&next, origin);
            let seen = dot(&difference(&descent, &next_gradient.descent), &step) / dot(&step, &step);
            // A step as small as the rounding of the gradients shows nothing.
            if seen > 1.001 * curvature && curvature < most_curvature && dot(&step, &step) > 1e-28 * dot(&next, &next) {
                (accepted, curvature) = (seen < 1.3 * curvature, (1.1 * seen).min(most_curvature));
            }
        }
        if accepted {
            let uphill = dot(&difference(&next, &from), &difference(&next, &theta)) < 0.0;
            since_restart = if uphill { 0.0 } else { since_restart + 1.0 };
            theta_before = std::mem::replace(&mut theta, next);
            descent_before = std::mem::replace(&mut gradient, next_gradient).descent;
        }
        if let Some(stop) = monitor.end_epoch(space, &theta, Evidence::Gradient(&gradient))? {
            let route = match settings.learning_rate {
                Some(rate) => format!("textbook gradient descent, learning rate {rate}"),
                None if nesterov => "gradient descent on scaled columns, Nesterov momentum with restarts".to_owned(),
                None => "gradient descent on scaled columns".to_owned(),
            };
            return monitor.finish(space, &theta, stop, route);
        }
    }
}
