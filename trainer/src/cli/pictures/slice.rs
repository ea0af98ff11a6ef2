//! Loss slices and spectra drawn in the terminal. Losses span decades, so their scales are logarithmic.

use flatlab_results::digits::{bar, figure};
use flatlab_results::render::terminal::table;
use flatlab_shared::measure::{Slice, Spectrum};

const SHADES: [&str; 5] = ["  ", "░░", "▒▒", "▓▓", "██"];

/// The least and the greatest loss that did not overflow.
struct Scale([f64; 2]);

impl Scale {
    fn of(losses: impl Iterator<Item = f64>) -> Self {
        let widen = |[least, most]: [f64; 2], loss: f64| [least.min(loss), most.max(loss)];
        let [least, most] = losses.filter(|&it| it > 0.0).fold([f64::MAX, 0.0], widen);
        Self(if most > 0.0 { [least, most.max(least * 1.001)] } else { [1e-9, 1.0] })
    }

    /// From 0 at the least to 1 at the greatest.
    fn share(&self, loss: f64) -> f64 {
        let [least, most] = self.0;
        (loss.max(least) / least).ln() / (most / least).ln()
    }
}

pub fn is_surface(slice: &Slice) -> bool {
    slice.losses.len() > slice.offsets.len()
}

pub fn draw(slice: &Slice) -> String {
    let scale = Scale::of(slice.losses.iter().flatten().copied());
    if !is_surface(slice) {
        let row = |(offset, loss): (&f64, &Option<f64>)| match *loss {
            Some(loss) => vec![figure(*offset), figure(loss), bar(scale.share(loss))],
            None => vec![figure(*offset), "overflowed".into()],
        };
        return table(&["offset", "loss", ""], 0, slice.offsets.iter().zip(&slice.losses).map(row));
    }
    let shade = |loss: &Option<f64>| {
        loss.map_or("××", |it| SHADES[((scale.share(it) * 5.0) as usize).min(4)])
    };
    let lines = slice.losses.chunks(slice.offsets.len()).rev();
    let lines: String =
        lines.map(|line| format!("│{}│\n", line.iter().map(shade).collect::<String>())).collect();
    let [least, most] = scale.0.map(figure);
    let overflowed = if slice.losses.contains(&None) { "; ×× overflowed" } else { "" };
    format!(
        "{lines}the model is at the centre, and each axis reaches ±{}; the loss runs from {least} (blank) to {most} (██){overflowed}",
        -slice.offsets[0]
    )
}

/// The top eigenvalues and the layers' traces, each with a bar.
pub fn spectrum(spectrum: &Spectrum) -> [String; 2] {
    let share = |value: f64, most: f64| bar((value / most).max(0.0));
    let top = spectrum.eigenvalues.first().copied().unwrap_or(1.0).abs();
    let eigenvalues = (1..).zip(spectrum.eigenvalues.iter().zip(&spectrum.residuals));
    let eigenvalues = eigenvalues.map(|(rank, (&value, residual)): (u32, _)| {
        vec![rank.to_string(), figure(value), format!("{residual:.1e}"), share(value, top)]
    });
    let most = spectrum.layers.iter().map(|layer| layer.trace).fold(0.0, f64::max);
    let layers = spectrum.layers.iter().map(|layer| {
        let error = layer.trace_error.map_or("unknown".into(), figure);
        vec![
            layer.name.clone(),
            layer.parameters.to_string(),
            figure(layer.trace),
            error,
            share(layer.trace, most),
        ]
    });
    [
        table(&["rank", "eigenvalue", "residual", ""], 0, eigenvalues),
        table(&["layer", "parameters", "trace", "standard error", ""], 1, layers),
    ]
}
