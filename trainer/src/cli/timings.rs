//! The table of speeds that `bench` and `check` print.

use flatlab::bench::Timing;
use flatlab_results::render::terminal::table;

/// The timings as a table, without the columns that nothing fills.
pub fn timing_table(timings: &[Timing]) -> String {
    type Cell = fn(&Timing) -> Option<String>;
    let columns: [(&str, Cell); 6] = [
        ("method", |it| Some(it.method.into())),
        ("images/s", |it| Some(format!("{:.1}", it.images_per_second))),
        ("cost vs SGD", |it| Some(format!("{:.3}×", it.cost_relative_to_sgd?))),
        ("launches/step", |it| Some(format!("{:.0}", it.launches_per_step?))),
        ("PyTorch images/s", |it| Some(format!("{:.1}", it.pytorch_images_per_second?))),
        ("speed vs PyTorch", |it| Some(format!("{:.2}×", it.speed_relative_to_pytorch?))),
    ];
    let filled =
        columns.into_iter().filter(|(_, cell)| timings.iter().any(|it| cell(it).is_some()));
    let (header, cells): (Vec<&str>, Vec<Cell>) = filled.unzip();
    table(
        &header,
        1,
        timings.iter().map(|it| cells.iter().map(|cell| cell(it).unwrap_or_default()).collect()),
    )
}
