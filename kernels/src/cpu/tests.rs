//! What `twin_tests.rs` cannot see: the other instruction sets, and the number of threads.

use pulp::Arch;

use super::convolution::{Convolution, GradInput};
use crate::counter::Key;
use crate::layer::Geometry;
use crate::twin_tests::{KERNELS, SHAPES, assert_close};

/// The output and both gradients.
fn results(
    arch: Arch,
    [batch, height, width, inputs]: [usize; 4],
    kernel: [usize; 3],
) -> [Vec<f32>; 3] {
    let [size, stride, outputs] = kernel;
    let geometry = Geometry { height, width, inputs, outputs, size, stride };
    let draws = |seed, count| Key::of_seed(seed).derive(5).derive(0).normals(count);
    let (input, kernel) =
        (draws(0, batch * geometry.input_length()), draws(1, geometry.kernel_length()));
    let convolution = Convolution { arch, geometry, input: &input, kernel: &kernel };
    let (output, mut grad_kernel) = (convolution.forward(&|_, _, _| ()).0, kernel.clone());
    let grad_output =
        |start: usize, line: &mut [f32]| line.copy_from_slice(&output[start..][..line.len()]);
    let grad_input = convolution.backward(&grad_output, GradInput::Compute(None), &mut grad_kernel);
    [output, grad_input, grad_kernel]
}

#[test]
fn every_instruction_set_here_gives_the_same_convolution() {
    let others = [
        Some(Arch::Scalar),
        #[cfg(target_arch = "x86_64")]
        pulp::x86::V3::try_new().map(Arch::V3),
    ];
    #[cfg(target_arch = "aarch64")]
    assert!(matches!(Arch::new(), Arch::Neon(_)));
    for (shape, kernel) in SHAPES.into_iter().flat_map(|shape| KERNELS.map(|it| (shape, it))) {
        let best = results(Arch::new(), shape, kernel);
        for arch in others.into_iter().flatten() {
            assert_close(&results(arch, shape, kernel), &best, 1e-5, (arch, shape, kernel));
        }
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    // Many parts with several bands each, then so large a kernel that threads share one part.
    for (shape, kernel) in [([50, 32, 32, 16], [3, 1, 16]), ([3, 4, 4, 300], [3, 1, 260])] {
        let [one, five] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| results(Arch::new(), shape, kernel))
        });
        assert!(one == five, "{shape:?}");
    }
}
