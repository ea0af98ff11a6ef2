//! The tables of speeds that `bench` and `check` print.

use flatlab::bench::{KernelProfile, Profile, Timing};
use flatlab_kernels::launches::Clock;
use flatlab_results::render::terminal::table;

/// A heading, and what a row has under it.
type Column<Row> = (&'static str, fn(&Row) -> Option<String>);

/// A table without the columns that nothing fills.
fn filled_table<Row>(columns: &[Column<Row>], rows: &[Row]) -> String {
    let filled = columns.iter().filter(|(_, cell)| rows.iter().any(|row| cell(row).is_some()));
    let (header, cells): (Vec<&str>, Vec<_>) = filled.copied().unzip();
    let line = |row| cells.iter().map(|cell| cell(row).unwrap_or_default()).collect();
    table(&header, 1, rows.iter().map(line))
}

/// The timings as a table.
pub fn timing_table(timings: &[Timing]) -> String {
    let columns: [Column<Timing>; 6] = [
        ("method", |it| Some(it.method.into())),
        ("images/s", |it| Some(format!("{:.1}", it.images_per_second))),
        ("cost vs SGD", |it| Some(format!("{:.3}×", it.cost_relative_to_sgd?))),
        ("launches/step", |it| Some(format!("{:.0}", it.launches_per_step?))),
        ("PyTorch images/s", |it| Some(format!("{:.1}", it.pytorch_images_per_second?))),
        ("speed vs PyTorch", |it| Some(format!("{:.2}×", it.speed_relative_to_pytorch?))),
    ];
    filled_table(&columns, timings)
}

/// A step's totals, and a table of its kernels.
pub fn profile_text(profile: &Profile) -> String {
    let Profile { method, launches, bytes, .. } = profile;
    let mut text = format!(
        "A step of {method} launches {launches} kernels. flatlab's own read and write {:.1} MB.\n",
        *bytes as f64 / 1e6
    );
    if let Some(seconds) = profile.host_seconds {
        text += &format!("The host issues it in {:.2} ms at best.\n", seconds * 1e3);
    }
    if let Some(seconds) = profile.device_seconds {
        let clock = match profile.clock {
            Some(Clock::Device) => "the device's timestamps",
            _ => "the host's clock, since the device has no timestamps",
        };
        text += &format!("One by one, they take {:.2} ms by {clock}.\n", seconds * 1e3);
    }
    let columns: [Column<KernelProfile>; 6] = [
        ("kernel", |it| Some(it.name.clone())),
        ("launches", |it| Some(it.launches.to_string())),
        ("MB", |it| Some(format!("{:.1}", it.bytes? as f64 / 1e6))),
        ("ms", |it| Some(format!("{:.3}", it.seconds? * 1e3))),
        ("share", |it| Some(format!("{:.1}%", it.share? * 100.0))),
        ("GB/s", |it| Some(format!("{:.1}", it.bytes? as f64 / it.seconds? / 1e9))),
    ];
    text + "\n" + &filled_table(&columns, &profile.kernels)
}
