//! Numbers as people read them, in the terminal and on pages alike.

/// With two decimals.
pub fn percent(fraction: f64) -> String {
    format!("{:.2}%", 100.0 * fraction)
}

/// Four significant digits.
pub fn figure(value: f64) -> String {
    significant(value, 4)
}

/// In scientific notation only when it is very large or very small.
pub fn significant(value: f64, digits: usize) -> String {
    let decimals = digits - 1;
    match value.abs() {
        0.0 => "0".into(),
        size if (1e-4..1e6).contains(&size) => {
            format!("{value:.*}", (decimals as f64 - size.log10().floor()).max(0.0) as usize)
        }
        _ => format!("{value:.decimals$e}"),
    }
}

/// A bar for a share from 0 to 1, padded so that it lines up in any column.
pub fn bar(share: f64) -> String {
    format!("{:<30}", "█".repeat((30.0 * share.clamp(0.0, 1.0)).round() as usize))
}

/// A [`figure`], or the word for one that was too large to have.
pub fn or_overflowed(value: Option<f64>) -> String {
    value.map_or("overflowed".into(), figure)
}
