//! Every run as a dot on one axis, so that the overlap between methods can be seen.

use crate::console::table;

const WIDTH: usize = 56;

/// A line for each of the named `series` of shares, below the axis's `ends`.
pub fn draw(series: &[(String, Vec<f64>)], [low, high]: &[String; 2]) -> String {
    let line = |(name, shares): &(String, Vec<f64>)| {
        let mut counts = [0; WIDTH];
        for share in shares {
            counts[(share * (WIDTH - 1) as f64).round() as usize] += 1;
        }
        let mark = |count: u32| match count {
            0 => '·',
            1 => '●',
            _ => char::from_digit(count, 10).unwrap_or('+'),
        };
        vec![name.clone(), counts.map(mark).iter().collect()]
    };
    let axis = format!("{low}{high:>rest$}", rest = WIDTH.saturating_sub(low.len()));
    table(&["", &axis], 2, series.iter().map(line))
}
