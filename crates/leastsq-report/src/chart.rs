//! Plots as data, drawn to SVG by plotters.

use std::collections::HashSet;
use std::error::Error;

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::number::significant;
use crate::printable;

const SIZE: (u32, u32) = (640, 420);
const LEGEND_WIDTH: u32 = 170;
/// Keeps a page of six plots under 2 MB.
const MOST_DOTS: usize = 2500;
/// Okabe and Ito's colours, which stay apart under colour blindness, with grey for their faint yellow.
const COLOURS: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(140, 140, 140),
];

type Point = (f64, f64);
type Drawn = Result<(), Box<dyn Error>>;

#[derive(Clone, Debug)]
pub(crate) enum Axis {
    Linear(String),
    Log(String),
    /// Names at 0, 1, 2 and so on.
    Named(String, Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Style {
    Dots,
    Line,
    /// A line with a marker at each point.
    Marked,
    /// A dashed reference, which does not widen the axes.
    Guide,
    /// The outline of a shaded area.
    Area,
    /// Text at the first point.
    Label(String),
}

#[derive(Clone, Debug)]
struct Series {
    /// Empty for one that stays out of the legend.
    name: String,
    style: Style,
    /// Past the colours, the marker changes.
    look: usize,
    points: Vec<Point>,
}

/// A plot.
#[derive(Clone, Debug)]
pub struct Chart {
    title: String,
    axes: [Axis; 2],
    series: Vec<Series>,
}

fn clip(text: &str, length: usize) -> String {
    let text = printable(text);
    if text.chars().count() <= length {
        text.into_owned()
    } else {
        text.chars().take(length - 1).chain(['\u{2026}']).collect()
    }
}

impl Axis {
    fn place(&self, value: f64) -> f64 {
        if let Self::Log(_) = self { value.log10() } else { value }
    }

    fn title(&self) -> String {
        let (Self::Linear(title) | Self::Log(title) | Self::Named(title, _)) = self;
        clip(title, 56)
    }

    /// The range that shows some places, and its ticks with their labels.
    fn layout(&self, places: impl Iterator<Item = f64> + Clone) -> (Point, Vec<(f64, String)>) {
        if let Self::Named(_, names) = self {
            return (
                (-0.5, names.len() as f64 - 0.5),
                (0..).map(f64::from).zip(names.iter().map(|name| clip(name, 20))).collect(),
            );
        }
        let (low, high) = (places.clone().reduce(f64::min).unwrap_or(0.0), places.reduce(f64::max).unwrap_or(1.0));
        let is_log = matches!(self, Self::Log(_));
        let margin = if is_log {
            (0.04 * (high - low)).max((1.0 - (high - low)) / 2.0)
        } else {
            (0.04 * (high - low)).max(1e-9 * high.abs())
        };
        let (low, high) = if margin > 0.0 { (low - margin, high + margin) } else { (-1.0, 1.0) };
        let power = 10_f64.powf(((high - low) / 6.0).log10().floor());
        let step = [1.0, 2.0, 5.0, 10.0]
            .map(|multiple| multiple * power)
            .into_iter()
            .find(|step| (high - low) / step <= 6.5)
            .unwrap_or(high - low);
        let step = if is_log { step.max(1.0) } else { step };
        let first = (low / step).ceil();
        let ticks = (0..8).map(|k| (first + f64::from(k)) * step).take_while(|&tick| tick <= high);
        let digits = (low.abs().max(high.abs()) / step).log10().floor().max(0.0) as usize + 1;
        let label = |tick: f64| match is_log {
            true if (-2.0..=3.0).contains(&tick) => 10_f64.powi(tick as i32).to_string(),
            true => format!("1e{tick}"),
            false if (1e-4..1e8).contains(&step) => {
                format!("{:.*}", (-step.log10().floor()).max(0.0) as usize, tick + 0.0)
            }
            false => significant(tick, digits),
        };
        let mut ticks: Vec<(f64, String)> = ticks.map(|tick| (tick, label(tick))).collect();
        if is_log && ticks.len() < 3 {
            let thirds = (-1..3)
                .map(|k| 3.0 * 10_f64.powi(first as i32 + k))
                .filter(|value| (low..high).contains(&value.log10()));
            ticks.extend(thirds.map(|value| (value.log10(), significant(value, 1))));
        }
        ((low, high), ticks)
    }
}

impl Chart {
    pub(crate) fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), axes: [x, y], series: Vec::new() }
    }

    /// Adds a series. Points that its axes cannot show are left out.
    pub(crate) fn with(
        mut self,
        name: &str,
        style: Style,
        look: usize,
        points: impl IntoIterator<Item = Point>,
    ) -> Self {
        let placed = points.into_iter().map(|(x, y)| (self.axes[0].place(x), self.axes[1].place(y)));
        let mut points: Vec<Point> = placed.filter(|(x, y)| x.abs() < 1e300 && y.abs() < 1e300).collect();
        if style == Style::Dots {
            points = thinned(points);
        }
        self.series.extend((!points.is_empty()).then(|| Series { name: name.to_owned(), style, look, points }));
        self
    }

    /// A name for its file, from its title.
    pub fn file_name(&self) -> String {
        let words = self.title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        words.take(12).collect::<Vec<_>>().join("-").to_lowercase() + ".svg"
    }

    /// The plot as an SVG document.
    pub fn svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&SVGBackend::with_string(&mut svg, SIZE).into_drawing_area())
            .expect("drawing into a string cannot fail");
        svg
    }

    fn draw(&self, root: &DrawingArea<SVGBackend<'_>, Shift>) -> Drawn {
        let font = |size: u32, across, down| ("sans-serif", size).into_font().color(&BLACK).pos(Pos::new(across, down));
        let shown =
            || self.series.iter().filter(|series| series.style != Style::Guide).flat_map(|series| &series.points);
        let ((xs, x_ticks), (ys, y_ticks)) =
            (self.axes[0].layout(shown().map(|point| point.0)), self.axes[1].layout(shown().map(|point| point.1)));
        let named: Vec<&Series> = self.series.iter().filter(|series| !series.name.is_empty()).take(18).collect();
        let left = 40 + 7 * y_ticks.iter().map(|tick| tick.1.chars().count() as u32).max().unwrap_or(0);
        let right = if named.is_empty() { 36 } else { LEGEND_WIDTH };
        root.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(root)
            .margin_left(left)
            .margin_right(right)
            .margin_top(40)
            .margin_bottom(56)
            .build_cartesian_2d(xs.0..xs.1, ys.0..ys.1)?;
        let (corner, far) = (chart.backend_coord(&(xs.0, ys.0)), chart.backend_coord(&(xs.1, ys.1)));
        let (middle, grid) = (((corner.0 + far.0) / 2, (corner.1 + far.1) / 2), RGBColor(232, 232, 232));
        root.draw_text(&clip(&self.title, 76), &font(19, HPos::Center, VPos::Center), (SIZE.0 as i32 / 2, 20))?;
        root.draw_text(&self.axes[0].title(), &font(16, HPos::Center, VPos::Center), (middle.0, corner.1 + 40))?;
        root.draw_text(
            &self.axes[1].title(),
            &font(16, HPos::Center, VPos::Center).transform(FontTransform::Rotate270),
            (14, middle.1),
        )?;
        for (tick, label) in &x_ticks {
            let x = chart.backend_coord(&(*tick, ys.0)).0;
            root.draw(&PathElement::new([(x, corner.1), (x, far.1)], grid))?;
            root.draw_text(label, &font(14, HPos::Center, VPos::Center), (x, corner.1 + 15))?;
        }
        for (tick, label) in &y_ticks {
            let y = chart.backend_coord(&(xs.0, *tick)).1;
            root.draw(&PathElement::new([(corner.0, y), (far.0, y)], grid))?;
            root.draw_text(label, &font(14, HPos::Right, VPos::Center), (corner.0 - 6, y))?;
        }
        root.draw(&Rectangle::new([corner, far], RGBColor(90, 90, 90)))?;
        for series in &self.series {
            let (colour, points) = (COLOURS[series.look % COLOURS.len()], series.points.iter().copied());
            let inside = points.clone().filter(|(x, y)| (xs.0..=xs.1).contains(x) && (ys.0..=ys.1).contains(y));
            match &series.style {
                Style::Dots => {
                    chart.draw_series(points.map(|point| Circle::new(point, 2, colour.mix(0.6).filled())))?;
                }
                Style::Line | Style::Marked => {
                    chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?;
                }
                Style::Guide => {
                    chart.draw_series(DashedLineSeries::new(inside, 6, 4, colour.stroke_width(1)))?;
                }
                Style::Area => {
                    chart.draw_series([Polygon::new(series.points.clone(), colour.mix(0.3))])?;
                }
                Style::Label(text) => root.draw_text(
                    &clip(text, 24),
                    &font(14, HPos::Center, VPos::Center),
                    chart.backend_coord(&series.points[0]),
                )?,
            }
            for point in series.points.iter().filter(|_| series.style == Style::Marked) {
                marker(root, chart.backend_coord(point), series.look)?;
            }
        }
        for (row, series) in (0..).zip(named) {
            let (x, y, colour) = (far.0 + 12, far.1 + 8 + 19 * row, COLOURS[series.look % COLOURS.len()]);
            match series.style {
                Style::Area => root.draw(&Rectangle::new([(x, y - 5), (x + 20, y + 5)], colour.mix(0.3).filled()))?,
                Style::Guide => root.draw(&DashedPathElement::new([(x, y), (x + 20, y)], 6, 4, colour))?,
                Style::Dots => root.draw(&Circle::new((x + 10, y), 3, colour.filled()))?,
                _ => root.draw(&PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2)))?,
            }
            if series.style == Style::Marked {
                marker(root, (x + 10, y), series.look)?;
            }
            root.draw_text(&clip(&series.name, 22), &font(14, HPos::Left, VPos::Center), (x + 26, y))?;
        }
        Ok(root.present()?)
    }
}

fn marker(root: &DrawingArea<SVGBackend<'_>, Shift>, at: (i32, i32), look: usize) -> Drawn {
    let colour = COLOURS[look % COLOURS.len()];
    Ok(match look % 3 {
        0 => root.draw(&Circle::new(at, 4, colour.filled())),
        1 => root.draw(&TriangleMarker::new(at, 5, colour.filled())),
        _ => root.draw(&Cross::new(at, 4, colour.stroke_width(2))),
    }?)
}

/// Keeps one point in each cell of a grid, and the extreme ones. A crowd loses points; an outlier never does.
fn thinned(mut points: Vec<Point>) -> Vec<Point> {
    if points.len() <= MOST_DOTS {
        return points;
    }
    let extreme =
        |key: fn(&Point) -> f64| points.iter().copied().max_by(|a, b| key(a).total_cmp(&key(b))).unwrap_or_default();
    let ends =
        [extreme(|point| -point.0), extreme(|point| point.0), extreme(|point| -point.1), extreme(|point| point.1)];
    let mut cells = 256.0;
    while points.len() > MOST_DOTS {
        let cell = |value: f64, low: f64, high: f64| ((value - low) / (high - low) * cells) as u16;
        let mut seen = HashSet::new();
        points.retain(|&(x, y)| seen.insert((cell(x, ends[0].0, ends[1].0), cell(y, ends[2].1, ends[3].1))));
        cells /= 1.3;
    }
    points.into_iter().chain(ends).collect()
}

/// Points along a straight line, so that a guide can be cut to the axes.
pub(crate) fn line(from: Point, to: Point) -> impl Iterator<Item = Point> {
    (0..=100)
        .map(move |k| f64::from(k) / 100.0)
        .map(move |t| (from.0 + t * (to.0 - from.0), from.1 + t * (to.1 - from.1)))
}

/// The least and the greatest of some values.
pub(crate) fn span(values: impl Iterator<Item = f64>) -> Point {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}

/// How every plot's SVG starts.
pub fn get_svg_prefix() -> String {
    format!(r#"<svg width="{}" height="{}" viewBox="#, SIZE.0, SIZE.1)
}
