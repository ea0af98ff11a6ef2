//! A loss surface seen from above and aside: where each place on it is drawn, and the drawing.

use std::fmt::Write;

use flatlab_web::lessons::points::interpolate;
use flatlab_web::lessons::surface::NODES;

use crate::contours::shade_of;

/// The drawing's width and height.
pub const SIZE: [f32; 2] = [1000.0, 750.0];
/// Half a side of the floor, how far the floor's middle is from the top, and the greatest height.
const HALF_SIDE: f32 = 340.0;
const FLOOR: f32 = 490.0;
const TALLEST: f32 = 250.0;
/// The sine of the angle from which the floor is seen.
const TILT: f32 = 0.52;

/// A place is two shares of the way across the floor, one for each direction.
pub struct Relief<'a> {
    pub losses: &'a [f32],
    /// The loss that is drawn tallest, in this relief or the one beside it.
    pub top: f32,
    /// In degrees.
    pub turn: f32,
}

impl Relief<'_> {
    fn loss(&self, place: [f32; 2]) -> f32 {
        interpolate(NODES, place, |node| self.losses[node])
    }

    /// Where that `place` lies on the floor. What is lower in the drawing is nearer.
    fn on_floor(&self, place: [f32; 2]) -> [f32; 2] {
        let (sin, cos) = libm::sincosf(self.turn.to_radians());
        let [x, y] = place.map(|share| HALF_SIDE * (2.0 * share - 1.0));
        [SIZE[0] / 2.0 + x * cos - y * sin, FLOOR - TILT * (x * sin + y * cos)]
    }

    /// Where it lies on the surface.
    pub fn drawn(&self, place: [f32; 2]) -> [f32; 2] {
        let [x, y] = self.on_floor(place);
        [x, y - TALLEST * self.loss(place) / self.top]
    }

    /// The place, in hundredths, that is drawn nearest to `target`. Where a slope hides another, it is
    /// the one that is nearer to `from`.
    pub fn place_at(&self, target: [f32; 2], from: [f32; 2]) -> [u32; 2] {
        let apart = |a: [f32; 2], b: [f32; 2]| (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2);
        let cost = |hundredths: [u32; 2]| {
            let place = hundredths.map(|it| it as f32 / 100.0);
            (apart(self.drawn(place), target) + 5000.0 * apart(place, from)) as u32
        };
        let places = (0..101 * 101).map(|number| [number % 101, number / 101]);
        places.min_by_key(|&it| cost(it)).unwrap_or_default()
    }

    /// SVG paths: the floor, and then the tiles from the back to the front.
    pub fn paths(&self) -> String {
        const CORNERS: [[f32; 2]; 4] = [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]];
        let (mut svg, tiles, lowest) = (String::new(), NODES - 1, self.loss([0.5; 2]));
        let mut polygon = |paint: String, corners: [[f32; 2]; 4]| {
            _ = write!(svg, "<path {paint} d='M");
            corners.iter().for_each(|&[x, y]| _ = write!(svg, "{} {} ", x as i32, y as i32));
            svg += "z'/>";
        };
        polygon("class='floor'".into(), CORNERS.map(|it| self.on_floor(it)));
        // Along each direction, from whichever end is further away.
        let far =
            [[1.0, 0.0], [0.0, 1.0]].map(|it| self.on_floor(it)[1] < self.on_floor([0.0; 2])[1]);
        for number in 0..tiles * tiles {
            let counts = [number % tiles, number / tiles];
            let start = [0, 1].map(|it| if far[it] { tiles - 1 - counts[it] } else { counts[it] });
            let within = |at: [f32; 2]| [0, 1].map(|it| (start[it] as f32 + at[it]) / tiles as f32);
            let shade = shade_of(self.loss(within([0.5; 2])) - lowest);
            polygon(format!("fill='{shade}'"), CORNERS.map(|it| self.drawn(within(it))));
        }
        svg
    }
}
