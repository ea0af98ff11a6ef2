//! Every run as a dot on one axis, so that the overlap between methods can be seen.

use crate::console::table;

const WIDTH: usize = 56;

/// A line for each of the named `series`, above the axis's ends. `None` unless the values vary.
pub fn draw(series: &[(String, &[f64])], show: impl Fn(f64) -> String) -> Option<String> {
    let all = series.iter().flat_map(|it| it.1.iter().copied());
    let (low, high) = (all.clone().reduce(f64::min)?, all.reduce(f64::max)?);
    (low < high).then_some(())?;
    let line = |(name, values): &(String, &[f64])| {
        let mut counts = [0; WIDTH];
        for value in *values {
            counts[((value - low) / (high - low) * (WIDTH - 1) as f64).round() as usize] += 1;
        }
        let mark = |count: u32| match count {
            0 => '·',
            1 => '●',
            _ => char::from_digit(count, 10).unwrap_or('+'),
        };
        vec![name.clone(), counts.map(mark).iter().collect()]
    };
    let (low, high) = (show(low), show(high));
    let axis = format!("{low}{high:>rest$}", rest = WIDTH.saturating_sub(low.len()));
    Some(table(&["", &axis], 2, series.iter().map(line)))
}
