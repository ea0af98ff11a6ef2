//! How a caller hears of the work on a page, since this crate prints nothing.

/// Is told what happens while a page's sources are read. `()` ignores it all.
pub trait Observer {
    /// A remark or a warning, for the user.
    fn note(&self, _line: &str) {}

    /// A long task begins. Each piece of its `total` work goes to the function that is returned,
    /// which is dropped at the end.
    fn progress(&self, _label: &str, _total: u64) -> Box<dyn FnMut(u64)> {
        Box::new(|_| {})
    }
}

impl Observer for () {}
