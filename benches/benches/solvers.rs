//! Every solver on each shape, in one group a shape so that they compare directly.
//!
//! Filter by shape, solver or both: `cargo bench -- 1000000x100/auto`.

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use leastsq::SolverSpec;
use leastsq::lab::Recipe;

const SHAPES: [(usize, usize); 5] = [(100, 5), (10_000, 20), (1_000_000, 10), (20_000, 300), (1_000_000, 100)];

fn main() {
    let mut criterion = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200));
    criterion = criterion.measurement_time(Duration::from_secs(1)).configure_from_args();
    for (rows, columns) in SHAPES {
        // A shape that is filtered out is never generated.
        let data = LazyCell::new(|| Recipe::new(rows, columns).generate().expect("the recipe is valid"));
        let mut group = criterion.benchmark_group(format!("{rows}x{columns}"));
        group.sampling_mode(SamplingMode::Flat);
        for solver in SolverSpec::all().map(|spec| spec.solver()).filter(|solver| solver.name() != "linfa") {
            group.bench_function(solver.name(), |bencher| {
                let data = &*data;
                bencher.iter(|| {
                    data.problem().and_then(|problem| problem.fit(&*solver)).expect("every solver manages these")
                });
            });
        }
        // Bare, so that linfa does not pay for the adapter's copy and the judge.
        group.bench_function("linfa", |bencher| {
            let data = &*data;
            bencher.iter(|| leastsq_benches::linfa_linear(data));
        });
        group.finish();
    }
    criterion.final_summary();
}
