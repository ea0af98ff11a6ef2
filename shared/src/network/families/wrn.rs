//! Wide ResNets (Zagoruyko and Komodakis 2016) without dropout, under the common PyTorch script's names.

use super::preact::block;
use crate::network::definition::{Network, Registered, Size, Spec};
use crate::network::layers::{Features, Layers};
use crate::network::state_dict::{StateDict, blocks_in_stages, has_module};
use crate::network::structure::{Structure, of_any_network};
use crate::{Result, require};

const MAX_DEPTH: usize = 202;
const MAX_FACTOR: usize = 64;

pub(super) struct WideResNet;

impl Network for WideResNet {
    fn name(&self, [depth, factor]: Size) -> String {
        format!("wrn{depth}-{factor}")
    }

    /// The stem's channels, which the first stage has `factor` times.
    fn usual_width(&self, _: Size) -> usize {
        16
    }

    fn structures(&self, _: &Spec) -> Vec<Structure> {
        of_any_network()
    }

    fn forward(&self, layers: &Layers, x: Features, spec: &Spec) -> Features {
        let (Structure { activation, channels, .. }, [depth, factor]) = (spec.structure, spec.size);
        let mut x = layers.conv("conv1", x.in_order(channels), spec.width, 3, 1);
        for stage in 0..3 {
            for index in 0..(depth - 4) / 6 {
                let layers = &layers.scope(prefix(stage + 1, index).trim_end_matches('.'));
                let stride = if stage > 0 && index == 0 { 2 } else { 1 };
                let channels = (factor * spec.width) << stage;
                x = block(layers, "convShortcut", x, channels, stride, activation);
            }
        }
        let x = layers.activate(layers.batch_norm("bn1", x), activation);
        layers.linear("fc", x.global_average_pool(), spec.classes)
    }
}

fn prefix(stage: usize, block: usize) -> String {
    format!("block{stage}.layer.{block}.")
}

fn checked(size @ [depth, factor]: Size) -> Result<Size> {
    require!(
        (10..=MAX_DEPTH).contains(&depth) && depth % 6 == 4 && (1..=MAX_FACTOR).contains(&factor),
        "there is no wrn{depth}-{factor}: the depth is 10, 16, 22 and so on up to {MAX_DEPTH}, \
         and the widening factor from 1 to {MAX_FACTOR}"
    );
    Ok(size)
}

impl Registered for WideResNet {
    fn help(&self) -> &'static str {
        "wrn16-4, wrn28-10 or any wrnD-K"
    }

    fn sizes(&self) -> Vec<Size> {
        vec![[16, 4], [28, 10]]
    }

    fn parse(&self, name: &str) -> Option<Result<Size>> {
        let numbers = name.strip_prefix("wrn")?.trim_start_matches(['-', '_']);
        let (depth, factor) = numbers.split_once(['-', '_', 'x'])?;
        Some(checked([depth.parse().ok()?, factor.parse().ok()?]))
    }

    fn weights_help(&self) -> &'static str {
        "a wide ResNet with `block1.layer.0`"
    }

    fn end_tensors(&self) -> [&'static str; 2] {
        ["conv1.weight", "fc.weight"]
    }

    fn claims(&self, tensors: &StateDict) -> bool {
        has_module(tensors, &prefix(1, 0))
    }

    fn recognise(&self, tensors: &StateDict, spec: Spec) -> Result<Spec> {
        let stages = blocks_in_stages(tensors, prefix);
        require!(
            stages == [stages[0]; 3],
            "a wide ResNet has three equal stages, not {stages:?} blocks"
        );
        let last = tensors["fc.weight"].shape[1];
        let factor = last.checked_div(4 * spec.width).unwrap_or(0);
        Ok(Spec { size: checked([6 * stages[0] + 4, factor])?, ..spec })
    }
}
