//! Builds what the binary carries inside it.

#[path = "build/nested.rs"]
mod nested;
#[path = "build/sdk.rs"]
mod sdk;
#[path = "build/viewer.rs"]
mod viewer;

fn main() -> anyhow::Result<()> {
    sdk::embed()?;
    viewer::embed()
}
