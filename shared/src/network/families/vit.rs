//! A vision transformer (Dosovitskiy et al. 2021) of DeiT-Ti's size, on patches of 4 × 4 pixels. It is
//! torchvision's `VisionTransformer`, with its names and its initial weights, and without dropout.

use burn::tensor::Tensor;
use flatlab_kernels::image::{CHANNELS, SIDE};

use crate::network::definition::{Network, Registered, Size, Spec};
use crate::network::init::Init;
use crate::network::layers::{Features, Layers};
use crate::network::structure::{Channels, Structure, varied};
use crate::{Result, require};

const PATCH: usize = 4;
/// The patches along a side.
const ACROSS: usize = SIDE / PATCH;
const LAYERS: usize = 12;
/// The usual number of heads is the first of these that divides the width.
const HEADS: [usize; 8] = [3, 12, 6, 4, 8, 2, 1, 16];
const EPSILON: f32 = 1e-6;
const ZERO: Init = Init::Constant(0.0);

pub(super) struct Vit;

fn fitting_heads(width: usize) -> Vec<usize> {
    HEADS.into_iter().filter(|&heads| width.is_multiple_of(heads)).collect()
}

fn heads(spec: &Spec) -> usize {
    spec.structure.heads.unwrap_or_else(|| fitting_heads(spec.width)[0])
}

impl Network for Vit {
    fn name(&self, _: Size) -> String {
        "vit-tiny".into()
    }

    fn usual_width(&self, _: Size) -> usize {
        192
    }

    fn check(&self, spec: &Spec) -> Result<()> {
        let (width, heads) = (spec.width, heads(spec));
        require!(
            width.is_multiple_of(heads),
            "the width of vit-tiny must be a multiple of its {heads} heads, not {width}"
        );
        Ok(())
    }

    fn only_side(&self) -> Option<usize> {
        Some(SIDE)
    }

    fn structures(&self, spec: &Spec) -> Vec<Structure> {
        let all = varied(vec![Structure::default()], Channels::ALL, |it| &mut it.channels);
        varied(all, &fitting_heads(spec.width), |it| &mut it.heads)
    }

    fn forward(&self, layers: &Layers, x: Features, spec: &Spec) -> Features {
        let mut x = tokens(layers, x.in_order(spec.structure.channels), spec.width);
        for index in 0..LAYERS {
            let layers = &layers.scope(format!("encoder.layers.encoder_layer_{index}"));
            x = block(layers, x, heads(spec));
        }
        let class_token = x.rearrange([1, 1, spec.width], |x| x.narrow(2, 0, 1));
        let x = layers.layer_norm("encoder.ln", class_token, EPSILON);
        layers.linear_with("heads.head", x, spec.classes, [ZERO; 2])
    }
}

/// The class token and one for each patch, each with its position's embedding.
fn tokens(layers: &Layers, image: Features, width: usize) -> Features {
    let (count, values) = (ACROSS * ACROSS, CHANNELS * PATCH * PATCH);
    let patches = image.rearrange([1, count, values], move |x| {
        let batch = x.dims()[0];
        let grid = x.reshape([batch, ACROSS, PATCH, ACROSS, PATCH, CHANNELS]);
        grid.permute([0, 1, 3, 5, 2, 4]).reshape([batch, 1, count, values])
    });
    let init = Init::Normal((values as f32).sqrt().recip());
    let weight = ("conv_proj.weight", &[width, CHANNELS, PATCH, PATCH][..], init);
    let x = layers.pointwise(patches, weight, ("conv_proj.bias", &[width], ZERO));
    let class_token = ("class_token", &[1, 1, width][..], ZERO);
    let positions = ("encoder.pos_embedding", &[1, 1 + count, width][..], Init::Normal(0.02));
    layers.custom(
        x,
        [class_token, positions],
        [1, 1 + count, width],
        move |x, [first, positions]| {
            let first = first.reshape([1, 1, 1, width]).expand([x.dims()[0], 1, 1, width]);
            Tensor::cat(vec![first, x], 2) + positions.reshape([1, 1, 1 + count, width])
        },
    )
}

fn block(layers: &Layers, x: Features, heads: usize) -> Features {
    let width = x.channels();
    let linear = |stem: &str, x: Features, outputs: usize, [weight, bias]: [Init; 2]| {
        let (shape, names) =
            ([outputs, x.channels()], ["weight", "bias"].map(|it| stem.to_owned() + it));
        layers.pointwise(x, (&names[0], &shape, weight), (&names[1], &[outputs], bias))
    };
    let y = layers.layer_norm("ln_1", x.clone(), EPSILON);
    let inits = [Init::xavier_uniform(width, 3 * width), ZERO];
    let y = linear("self_attention.in_proj_", y, 3 * width, inits).attention(heads);
    let x = linear("self_attention.out_proj.", y, width, [Init::fan_in_uniform(width), ZERO]) + x;

    let inits = [Init::xavier_uniform(width, 4 * width), Init::Normal(1e-6)];
    let y = linear("mlp.0.", layers.layer_norm("ln_2", x.clone(), EPSILON), 4 * width, inits);
    linear("mlp.3.", y.gelu(), width, inits) + x
}

impl Registered for Vit {
    fn help(&self) -> &'static str {
        "vit-tiny"
    }

    fn sizes(&self) -> Vec<Size> {
        vec![[LAYERS, 0]]
    }

    fn weights_help(&self) -> &'static str {
        "torchvision's VisionTransformer"
    }

    fn end_tensors(&self) -> [&'static str; 2] {
        ["conv_proj.weight", "heads.head.weight"]
    }
}
