//! Expected values come from closed forms, or from NumPy and SciPy in float64.
