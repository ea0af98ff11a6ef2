//! Answers a lesson's request natively, so that the browser's numbers can be held against these.
//!
//! Its one argument is the request, and it prints the picture. Both are JSON.

use std::error::Error;

use flatlab_web::engine::Engine;
use flatlab_web::lessons::Request;

const FASHION: [&[u8]; 2] = [
    include_bytes!("../../trainer/assets/fashion/train.png"),
    include_bytes!("../../trainer/assets/fashion/test.png"),
];

fn main() -> Result<(), Box<dyn Error>> {
    let request: Request = serde_json::from_str(&std::env::args().nth(1).ok_or("no request")?)?;
    let picture = pollster::block_on(Engine::on_cpu().answer(&request, &FASHION.map(Vec::from)))?;
    println!("{}", serde_json::to_string(&picture)?);
    Ok(())
}
