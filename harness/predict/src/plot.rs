//! Predictions as a picture.

use plotters::prelude::*;

use crate::{Benchmark, Error, Measurements, Prediction, Size};

const CURVE: RGBColor = RGBColor(0, 114, 178);
const CARD: RGBColor = RGBColor(213, 94, 0);
const GRID: RGBColor = RGBColor(225, 225, 225);
const FONT: &str = "sans-serif";

/// An SVG of the curve through `predictions`, with the real card's points. Both axes are logarithmic.
pub fn plot(benchmark: Benchmark, predictions: &[Prediction]) -> Result<String, Error> {
    let mut svg = String::new();
    draw(&mut svg, benchmark, predictions).map_err(|error| Error::Plot(error.to_string()))?;
    Ok(svg)
}

fn draw(
    svg: &mut String,
    benchmark: Benchmark,
    predictions: &[Prediction],
) -> DrawResult<(), SVGBackend<'static>> {
    let (title, axis, corner) = match benchmark {
        Benchmark::Latency => {
            ("Ping-pong over PSM2", "Half a round trip, µs", SeriesLabelPosition::UpperLeft)
        }
        Benchmark::Bandwidth => ("osu_mbw_mr over PSM2, window 64", "MB/s", SeriesLabelPosition::LowerRight),
    };
    let measurements = Measurements::of(benchmark);
    let point = |&(bytes, figure): &(usize, f64)| ((bytes as f64).log2(), figure);
    let card: Vec<_> = measurements.rows.iter().map(point).collect();
    let mut curve: Vec<_> = predictions.iter().map(|one| point(&(one.size.bytes(), one.figure))).collect();
    curve.retain(|(power, _)| power.is_finite());
    curve.sort_by(|a, b| a.0.total_cmp(&b.0));

    let points = || curve.iter().chain(&card);
    let right = points().map(|point| point.0).fold(0.0, f64::max) + 0.5;
    let bottom = points().map(|point| point.1).fold(f64::MAX, f64::min) / 1.5;
    let top = points().map(|point| point.1).fold(0.0, f64::max) * 1.5;

    let area = SVGBackend::with_string(svg, (760, 460)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(title, (FONT, 22))
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(64)
        .build_cartesian_2d(0.0..right, (bottom..top).log_scale())?;
    chart
        .configure_mesh()
        .bold_line_style(GRID)
        .light_line_style(GRID.mix(0.4))
        .x_max_light_lines(2)
        .label_style((FONT, 16))
        .x_labels(13)
        .x_label_formatter(&|power| {
            Size::new(power.exp2() as usize).map(|size| size.to_string()).unwrap_or_default()
        })
        .y_label_formatter(&|figure| figure.to_string())
        .x_desc("Message size, bytes")
        .y_desc(axis)
        .draw()?;

    let line = CURVE.stroke_width(2);
    chart
        .draw_series(LineSeries::new(curve, line))?
        .label("Predicted by hfi1-sim")
        .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], line));
    chart
        .draw_series(card.into_iter().map(|point| Circle::new(point, 5, CARD.filled())))?
        .label(format!("Measured by {}", measurements.credit))
        .legend(|(x, y)| Circle::new((x + 10, y), 5, CARD.filled()));
    chart.configure_series_labels().position(corner).label_font((FONT, 16)).background_style(WHITE).draw()?;
    area.present()
}
