//! A safe face for the `gemm` crate, which picks its vector instructions at run time.

/// A view of a slice as a matrix.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a> {
    values: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> Matrix<'a> {
    /// As many whole rows as `values` holds.
    pub(super) fn with_columns(values: &'a [f32], columns: usize) -> Self {
        Self { values, shape: [values.len() / columns, columns], strides: [columns, 1] }
    }

    pub(super) fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    /// Writes `self × right`, row by row, over `product`.
    pub(super) fn times_into(self, right: Self, product: &mut [f32]) {
        self.multiply(right, product, false);
    }

    /// Adds `self × right` to `sum`.
    pub(super) fn times_onto(self, right: Self, sum: &mut [f32]) {
        self.multiply(right, sum, true);
    }

    #[expect(unsafe_code, reason = "gemm takes raw pointers")]
    fn multiply(self, right: Self, target: &mut [f32], accumulate: bool) {
        let ([rows, depth], [right_depth, columns]) = (self.shape, right.shape);
        assert!(depth == right_depth && target.len() == rows * columns);
        // SAFETY: a `Matrix` only ever describes elements of its own slice, the assertion makes the
        // three shapes agree, and `target` is borrowed exclusively, so it overlaps neither factor.
        unsafe {
            gemm::gemm(
                rows,
                columns,
                depth,
                target.as_mut_ptr(),
                1,
                columns as isize,
                accumulate,
                self.values.as_ptr(),
                self.strides[1] as isize,
                self.strides[0] as isize,
                right.values.as_ptr(),
                right.strides[1] as isize,
                right.strides[0] as isize,
                1.0,
                1.0,
                false,
                false,
                false,
                gemm::Parallelism::None,
            );
        }
    }
}
