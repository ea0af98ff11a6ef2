//! No code: this crate's manifest picks Metal on macOS, and Vulkan elsewhere. A feature of
//! `flatlab-kernels` cannot, since a feature means the same on every system.
