//! Prepares what the pages show. The engine alone needs nothing.

#[cfg(feature = "page")]
mod content;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build");
    #[cfg(feature = "page")]
    content::write()?;
    Ok(())
}
