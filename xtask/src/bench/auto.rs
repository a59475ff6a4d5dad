//! `auto` against the fastest other solver, on problems that its rules were not set from.

use anyhow::Result;
use leastsq::lab::{Layout, RaceSettings, Recipe, race};
use leastsq::{Auto, Penalty, SolverSpec};

use super::{Context, Table};

const SHAPES: [(usize, usize); 9] = [
    (450, 9),
    (5000, 24),
    (400_000, 17),
    (70_000, 55),
    (12_000, 130),
    (120_000, 310),
    (3500, 800),
    (42_000, 1650),
    (260, 5000),
];

pub fn run(context: &Context) -> Result<Table> {
    let (mut table, mut ratios) = (Table::new("auto, to an excess loss of 1e-10", "Digits"), Vec::new());
    let mut at_equal_digits = Vec::new();
    let kinds = [("no penalty", Penalty::default()), ("ridge", Penalty::ridge(0.05)), ("lasso", Penalty::lasso(0.2))];
    for (index, ((rows, columns), (kind, penalty))) in
        SHAPES.iter().flat_map(|shape| kinds.iter().map(move |kind| (*shape, kind))).enumerate()
    {
        let (correlation, layout) =
            ([0.2, 0.5, 0.8, 0.95][index % 4], [Layout::RowMajor, Layout::ColumnMajor][index % 2]);
        let name = format!("{rows} x {columns}, correlation {correlation}, {kind}");
        if !context.wants(&name) {
            continue;
        }
        let data = Recipe { correlation, layout, support: 20, seed: 78, ..Recipe::new(rows, columns) }.generate()?;
        let (problem, entrants): (_, Vec<_>) =
            (data.problem()?.penalty(penalty.clone())?, SolverSpec::all().map(|spec| spec.entrant()).collect());
        // A solver that takes several times as long as `auto` is of no interest, so that sets the limit.
        let own =
            race(&problem, &entrants[..1], &Auto::default(), RaceSettings { repeats: 3, ..RaceSettings::default() })?
                .solvers
                .remove(0);
        let seconds = own.seconds.ok_or_else(|| anyhow::anyhow!("auto missed on {name}: {}", own.reason))?;
        // linfa cannot be stopped, and takes minutes on the large shapes.
        let rivals: Vec<_> =
            entrants.into_iter().filter(|entrant| entrant.label != "linfa" || rows * columns < 5_000_000).collect();
        let mut others = race(
            &problem,
            &rivals,
            &Auto::default(),
            RaceSettings { time_limit: (2.5 * seconds).max(0.1), ..RaceSettings::default() },
        )?;
        // The first race only sized the limit, and warmed the data for all alike.
        let seconds = others.solvers.remove(0).seconds.unwrap_or(seconds);
        let as_accurate = others.solvers.iter().filter(|other| other.digits >= own.digits.map(|digits| digits - 1.0));
        at_equal_digits
            .extend(as_accurate.filter_map(|other| other.seconds).reduce(f64::min).map(|best| best / seconds));
        table.ours(&name, "auto", seconds, own.digits, own.reason.split(':').next().unwrap_or_default().to_owned());
        let fastest = others
            .solvers
            .iter()
            .filter_map(|standing| Some((standing.seconds?, standing)))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        ratios.extend(
            fastest.and_then(|(seconds, standing)| {
                table.row(&standing.name, Some(seconds), standing.digits, String::new())
            }),
        );
    }
    table.summarize("The fastest other solver over auto", &ratios);
    table.summarize("The fastest within a digit of auto, over auto", &at_equal_digits);
    Ok(table)
}
